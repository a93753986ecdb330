"""The user's checkout, while tasks land in it."""

import pytest

from tests.support.repo import SIGNAL, WRITE_AND_SIGNAL
from tests.support.scripts import (
    SHORT_TIMEOUT,
    finish,
    gate,
    hook,
    note,
    noted,
    reach,
    release,
    tasks,
    wait_until_waiting,
    wait_until_warm,
)

GATED = f"{note('worked')}; {gate('work')}; {WRITE_AND_SIGNAL}"


def running(repo, at="work"):
    manager = repo.spawn("start", "--foreground")
    reach(repo, at)
    wait_until_warm(repo)
    return manager


def test_uncommitted_and_staged_files_stay_as_they_are(repo):
    for name in ("staged", "edited", "work/mine.md", "logs/app.log"):
        repo.write(name, "old\n")
    repo.project(tasks(2))
    repo.git("config", "merge.autoStash", "true")
    repo.write("staged", "new\n")
    repo.git("add", "staged")
    for name in ("staged", "edited", "untracked", "work/notes.md", "logs/runs/mine.txt"):
        repo.write(name, "newer\n")
    before = [repo.git("status", "--porcelain"), repo.git("diff"), repo.git("diff", "--cached")]
    repo.write("docs/todo.md", "A note of mine.\n\n" + tasks(2))
    repo.ccloop("start", "--foreground")

    assert [repo.git("status", "--porcelain"), repo.git("diff"), repo.git("diff", "--cached")] == before
    assert "A note of mine" in repo.git("show", "HEAD:docs/todo.md")
    assert repo.git("stash", "list") == ""


def test_a_new_commit_on_the_branch_is_verified_with_the_task(repo):
    repo.project(tasks(1), verify=f"{gate('verify')}; {note('saw', '$(echo *.txt)')}")
    manager = running(repo, at="verify")
    repo.write("mine.txt", "mine\n")
    repo.commit("Mine")
    release(repo, "verify")
    finish(repo, manager)
    assert noted(repo, "saw") == ["T1.txt", "T1.txt mine.txt"]
    assert repo.git("log", "-1", "--format=%s", "HEAD~") == "Mine"


def test_a_commit_that_the_user_takes_back_does_not_return_with_the_task(repo):
    repo.project(tasks(1), worker=GATED)
    repo.write("regret.txt", "x\n")
    repo.commit()
    manager = running(repo)
    repo.git("reset", "-q", "--hard", "HEAD~")
    release(repo, "work")
    finish(repo, manager)
    assert "regret.txt" not in repo.git("ls-files")


@pytest.mark.parametrize("ignored", [False, True])
def test_a_file_in_the_way_is_waited_for(repo, ignored):
    repo.project(tasks(1), worker=f"{GATED}; git add -f T1.txt")
    manager = running(repo)
    repo.write("T1.txt", "mine\n")
    if ignored:
        repo.write(".git/info/exclude", repo.read(".git/info/exclude") + "T1.txt\n")
    release(repo, "work")
    wait_until_waiting(repo, "T1.txt")
    assert (repo.read("T1.txt"), repo.read("docs/todo.md"), repo.landed()) == ("mine\n", tasks(1), [])
    (repo.root / "T1.txt").unlink()
    finish(repo, manager)
    assert noted(repo, "worked") == ["T1:1"]


def test_that_wait_has_a_deadline_and_holds_up_no_other_task(repo):
    repo.project(tasks(2), timeout=SHORT_TIMEOUT)
    repo.write("T1.txt", "mine\n")
    repo.ccloop("start", "--foreground", expect=3)
    assert repo.landed() == ["T2"] and "could not land" in repo.tasks()["T1"]["reason"]
    assert repo.git("status", "--porcelain") == "?? T1.txt"


def test_on_another_branch_the_run_waits(repo):
    repo.project(tasks(2), worker=GATED)
    repo.git("switch", "-qc", "other")
    repo.write("docs/todo.md", "- [ ] Something else\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    manager = running(repo)
    repo.git("switch", "-q", "other")
    release(repo, "work")
    wait_until_waiting(repo, "git switch main")
    assert (repo.landed("other"), repo.read("docs/todo.md")) == ([], "- [ ] Something else\n")
    repo.git("switch", "-q", "main")
    finish(repo, manager)
    assert noted(repo, "worked") == ["T1:1", "T2:1"]


def test_a_rebase_is_waited_for_and_stop_does_not_wait_with_it(repo):
    repo.project(tasks(1), worker=GATED)
    repo.write("mine", "x\n")
    repo.commit()
    manager = running(repo)
    repo.run("git", "rebase", "--force-rebase", "--exec", "false", "HEAD~")
    release(repo, "work")
    wait_until_waiting(repo, "rebase")
    repo.ccloop("stop")
    finish(repo, manager, expect=3)
    repo.git("rebase", "--continue")
    repo.ccloop("start", "--foreground")
    assert (repo.landed(), noted(repo, "worked")) == (["T1"], ["T1:1"])


def test_a_hook_that_refuses_the_change_goes_to_the_worker(repo):
    repo.project(tasks(1), worker=f'cat work/review.md > "$OUT/review"; {WRITE_AND_SIGNAL}')
    hook(repo, "pre-commit", "if git diff --cached | grep -qx +1; then echo no ones allowed; exit 1; fi")
    hook(repo, "commit-msg", 'echo "Checked-By: hook" >> "$1"')
    repo.ccloop("start", "--foreground")
    assert "no ones allowed" in (repo.outside / "review").read_text()
    assert repo.read("T1.txt") == "2\n" and "Checked-By: hook" in repo.git("log", "-1")


@pytest.mark.parametrize(
    ("name", "script"), [("pre-commit", "exit 1"), ("reference-transaction", "! grep -q refs/heads/main")]
)
def test_a_hook_that_refuses_everything_is_waited_for(repo, name, script):
    repo.project(tasks(1), worker=f"{note('worked')}; {WRITE_AND_SIGNAL}")
    path = hook(repo, name, script)
    manager = repo.spawn("start", "--foreground")
    wait_until_waiting(repo, "hook")
    repo.ccloop("stop", "--now")
    finish(repo, manager, expect=3)
    assert (repo.landed(), repo.git("status", "--porcelain")) == ([], "")
    path.unlink()
    repo.ccloop("start", "--foreground")
    assert noted(repo, "worked") == ["T1:1"]


def test_a_failing_hook_that_git_ignores_stops_nothing(repo):
    repo.project(tasks(1))
    hook(repo, "post-checkout", "exit 1")
    hook(repo, "post-merge", "exit 1")
    repo.ccloop("start", "--foreground")


def test_a_lock_that_the_users_git_holds_is_waited_for(repo):
    repo.project(tasks(1), worker=f"touch a; {SIGNAL}")
    lock = repo.write(".git/index.lock", "")
    manager = repo.spawn("start", "--foreground")
    wait_until_waiting(repo, "index.lock")
    lock.unlink()
    finish(repo, manager)


def test_commits_are_signed_if_the_users_are(repo):
    repo.project(tasks(1))
    signer = repo.write(
        "../signer",
        """\
        #!/bin/sh
        cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
        printf -- '-----BEGIN PGP SIGNATURE-----\\nscripted\\n-----END PGP SIGNATURE-----\\n'
    """,
    )
    signer.chmod(0o755)
    repo.git("config", "gpg.program", str(signer))
    repo.git("config", "commit.gpgSign", "true")
    repo.ccloop("start", "--foreground")
    assert "scripted" in repo.git("cat-file", "commit", "HEAD")
