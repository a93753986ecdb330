"""What the benchmarks share: scratch projects that the installed `ccloop` command runs in."""

import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.support.repo import APPROVE, SIGNAL, Repo, tools_folder, wait_for
from tests.support.scripts import gate, note, noted, reach, release, tasks

__all__ = ["APPROVE", "SIGNAL", "gate", "note", "noted", "reach", "release", "scratch", "tasks", "timed", "wait_for"]


@cache
def _tools():
    folder = tempfile.TemporaryDirectory(prefix="ccloop-tools-")
    return folder, tools_folder(Path(folder.name) / "bin")


@contextmanager
def scratch(files=10):
    """A repository with that many source files, not yet committed."""
    folder = Path(tempfile.mkdtemp(prefix="ccloop-bench-")).resolve()
    repo = Repo(folder, _tools()[1])
    # So that no packing runs in the background of a measurement.
    repo.git("config", "gc.auto", "0")
    for number in range(files):
        repo.write(f"src/part{number // 100}/module{number}.py", f"VALUE = {number}\n" * 20)
    try:
        yield repo
    finally:
        repo.close()
        shutil.rmtree(folder)


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began
