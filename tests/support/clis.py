"""The real agent CLIs, from this repository's own npm install."""

import os
from pathlib import Path

import pytest

BIN = Path(__file__).parents[1] / "agent-clis/node_modules/.bin"


def install_cli(repo, name):
    """Put the pinned CLI on the test's PATH. Without it the test is skipped, but never in CI."""
    if not (BIN / name).exists():
        if os.environ.get("CI") == "true":
            pytest.fail(f"{name} is not installed; scripts/test installs it")
        pytest.skip(f"{name} is not installed; scripts/test installs it where there is npm")
    (repo.bin / name).symlink_to((BIN / name).resolve())
