"""How scripts/setup installs a missing program, seen through stand-ins for the package managers."""

import pytest

from tests.support.wheels import CHECKOUT


@pytest.fixture
def bare(repo, tools):
    """A machine without tmux, whose package managers log their arguments and fail. Returns what was run."""
    for name in ("sh", "env", "dirname", "sed", "head", "sort", "git"):
        (repo.bin / name).symlink_to(tools / name)
    repo.env["PATH"] = str(repo.bin)

    def run(user, *programs):
        scripts = {"id": f"echo {user}"}
        for name in programs:
            scripts[name] = f'echo {name} "$@" >> "$OUT/calls"; case "$*" in *tmux) exit 1 ;; esac'
        for name, script in scripts.items():
            (repo.bin / name).write_text(f"#!/bin/sh\n{script}\n")
            (repo.bin / name).chmod(0o755)
        (repo.outside / "calls").touch()
        result = repo.run(str(CHECKOUT / "scripts/setup"))
        assert result.returncode == 1 and result.stderr.endswith("install tmux, then try again.\n")
        return (repo.outside / "calls").read_text().splitlines(), result.stderr

    return run


def test_root_needs_no_sudo(bare):
    calls, _ = bare(0, "apt-get", "sudo")
    assert calls == ["apt-get update -qq", "apt-get install -y -qq --no-install-recommends tmux"]


def test_another_user_goes_through_sudo(bare):
    assert bare(1000, "dnf", "sudo")[0] == ["sudo dnf install -y -q tmux"]


def test_brew_is_never_run_as_root(bare):
    assert bare(501, "brew", "sudo")[0] == ["brew install tmux"]


def test_without_sudo_it_gives_the_command(bare):
    calls, said = bare(1000, "dnf")
    assert calls == [] and "as root, then try again: dnf install -y -q tmux" in said
