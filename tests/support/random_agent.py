"""The worker, reviewer and `verify` of a random list. $OUT/plan.json says how each task behaves."""

import fcntl
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

OUT = Path(os.environ["OUT"])
PLAN = json.loads((OUT / "plan.json").read_text())
ID = os.environ["CCLOOP_TASK_ID"]
TASK = PLAN["tasks"][ID]
OWN = Path(f"{ID}.txt")


def note(name, text):
    with (OUT / name).open("a") as file:
        file.write(f"{text}\n")


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def git(*args):
    return subprocess.run(["git", *args], capture_output=True, text=True, check=True).stdout


def take_seat():
    for number in range(PLAN["workers"]):
        seat = os.open(OUT / f"seat-{number}", os.O_CREAT | os.O_WRONLY)
        try:
            return fcntl.flock(seat, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
    return note("faults", f"{ID} was a worker too many")


def write(path, content):
    """In one step, since a worker can be ended at any moment."""
    draft = OUT / f"draft-{os.getpid()}"
    draft.write_text("".join(f"{line}\n" for line in content))
    draft.replace(path)


def work():
    take_seat()
    turn = lines(OUT / "turns").count(ID)
    note("turns", ID)
    for other in TASK["after"]:
        if not Path(f"{other}.txt").exists():
            note("faults", f"{ID} began without {other}")
    if TASK["kind"] == "plain" and "`verify` failed" in "".join(lines(Path("work/review.md"))):
        note("faults", f"{ID} was blamed for another's failure")
    time.sleep(TASK["work"])
    token = f"{ID}-{os.urandom(4).hex()}"
    flaw, _, when = TASK["kind"].partition(" ")
    flawed = when == "always" or (when == "once" and turn == 0)
    own = [line for line in lines(OWN) if line.startswith(f"{ID}-")]
    write(OWN, [*own, token, *([flaw] if flawed else [])])
    note("wrote", token)
    for path in Path().glob("shared-*"):
        resolved = [line for line in lines(path) if line[:7] not in ("<" * 7, "=" * 7, ">" * 7)]
        write(path, dict.fromkeys([*resolved, *([ID] if path.name == TASK["shared"] else [])]))
    if TASK["rival"] and Path(f"{TASK['rival']}.txt").exists():
        Path(f"truce-{ID}").touch()
    if random.Random(f"{PLAN} {ID} {turn}").random() < 0.3:
        git("add", "-A")
        git("commit", "-qm", "Work")
    if flawed and flaw == "asks":
        Path("work/blocked.md").write_text("Which one?")
    if not (flawed and flaw == "crashes"):
        Path("logs/.claude_done").touch()


def verify():
    time.sleep(PLAN["verify"])
    for id_, task in PLAN["tasks"].items():
        together = task["rival"] and Path(f"{id_}.txt").exists() and Path(f"{task['rival']}.txt").exists()
        truce = Path(f"truce-{id_}").exists() or Path(f"truce-{task['rival']}").exists()
        if "breaks" in lines(Path(f"{id_}.txt")) or (together and not truce):
            sys.exit(f"{id_} is broken")
    note("verified", json.dumps([line for line in git("ls-tree", "HEAD").splitlines() if not line.endswith("docs")]))


def review():
    sys.stdin.read()
    time.sleep(TASK["review"])
    findings = [{"severity": "blocker", "text": "ugly"}] if "ugly" in lines(OWN) else []
    if not findings:
        note("approved", git("rev-parse", f"HEAD:{OWN}").strip())
    print(json.dumps({"verdict": "revise" if findings else "approve", "findings": findings}))


if __name__ == "__main__":
    {"work": work, "verify": verify, "review": review}[sys.argv[1]]()
