"""--help, --version and shell completion."""

import re
import shlex
import shutil

import click
import pytest

from ccloop import __version__
from ccloop.cli.main import COMMANDS, ccloop
from tests.support.repo import wait_for
from tests.support.wheels import missing

# Shell -> how to start it bare, and the line that a user puts in its start-up file.
SHELLS = {
    "bash": ("bash --norc", 'eval "$(_CCLOOP_COMPLETE=bash_source ccloop)"'),
    "zsh": ("zsh -f", 'autoload -U compinit; compinit -u; eval "$(_CCLOOP_COMPLETE=zsh_source ccloop)"'),
    "fish": ("fish --no-config", "set fish_autosuggestion_enabled 0; _CCLOOP_COMPLETE=fish_source ccloop | source"),
}


def test_the_top_level_names_every_command_and_the_version(repo):
    assert re.findall(r"^  ([a-z]+)  ", repo.ccloop("--help").stdout, re.MULTILINE) == list(COMMANDS)
    assert repo.ccloop("--version").stdout == f"ccloop {__version__}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_ends_with_an_example_that_the_command_accepts(repo, monkeypatch, name):
    shown = repo.ccloop(name, "--help", cwd=repo.outside).stdout
    assert shown.startswith(f"Usage: ccloop {name} ") and shown.count("Example: ") == 1
    # An example may begin with a pipe from another program.
    words = shlex.split(shown.partition("Example: ")[2].rpartition(" | ")[2])
    assert words[:2] == ["ccloop", name]
    monkeypatch.chdir(repo.outside)
    ccloop.get_command(click.Context(ccloop), name).make_context(name, words[2:])


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_and_options_in_a_real_shell(repo, shell):
    if not (found := shutil.which(shell)):
        missing(shell)
    (repo.bin / shell).symlink_to(found)
    launch, enable = SHELLS[shell]

    def tmux(*args):
        return repo.run("tmux", "-S", str(repo.env["TMUX_TMPDIR"]) + "/shell", *args, check=True).stdout

    def type_until(keys, expected):
        tmux("send-keys", "-l", "--", keys)
        wait_for(lambda: expected in tmux("capture-pane", "-p"), expected)

    tmux("new-session", "-d", "-x", "200", f"env PATH={shlex.quote(repo.env['PATH'])} {launch}")
    type_until(f"{enable}; echo re''ady\n", "ready")
    type_until("ccloop doc\t", "ccloop doctor")
    type_until("--li\t", "ccloop doctor --live")
