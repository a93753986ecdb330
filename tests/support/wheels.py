"""Real installs without a network, from the Pythons and wheels that scripts/setup gathers."""

import os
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
