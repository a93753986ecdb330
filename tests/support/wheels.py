"""Real installs without a network, from the Pythons and wheels that scripts/setup gathers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
CACHE = CHECKOUT / ".test_cache"


def python(which):
    """The "oldest" or the "newest" supported Python. Without it the test is skipped, but never in CI."""
    if not (CACHE / which).exists():
        missing(f"the {which} supported Python")
    return str((CACHE / which).resolve())


def missing(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing; scripts/test installs it")


def use_wheels(repo):
    """Make pip and uv install from the gathered wheels alone."""
    wheels = str(CACHE / "wheels")
    repo.env |= {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_FIND_LINKS": wheels,
        "PIP_NO_INDEX": "1",
        "UV_FIND_LINKS": wheels,
        "UV_OFFLINE": "1",
    }


def succeed(repo, *argv, **options):
    result = repo.run(*map(str, argv), **options)
    assert result.returncode == 0, f"{argv}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def pip(repo, interpreter, *args):
    """pip straight from its wheel, which spares each virtualenv the seconds that installing it takes."""
    use_wheels(repo)
    return succeed(repo, interpreter, max(CACHE.glob("wheels/pip-*.whl")) / "pip", "-q", *args)


def make_venv(repo, folder, which="oldest"):
    """Returns the new virtualenv's interpreter."""
    succeed(repo, python(which), "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def copy_checkout(repo):
    """This project's files as they stand, committed to a new repository far from this one."""
    target = repo.outside / "ccloop"
    names = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=CHECKOUT, text=True)
    for name in names.split("\0"):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(CHECKOUT / name, target / name)
    succeed(repo, "sh", "-c", "git init -q && git add -A && git commit -qm Copy", cwd=target)
    return target


def forget_this_install(repo):
    """Take the tests' own virtualenv off the PATH, so that `ccloop` and `python` are only what the test installs."""
    own = str(Path(sys.executable).parent)
    repo.env["PATH"] = ":".join(folder for folder in repo.env["PATH"].split(":") if folder != own)
    repo.env["TMPDIR"] = str(repo.outside)
