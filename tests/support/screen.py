"""A user's terminal: a pane of a second private tmux server, whose screen can be read."""

import os
import re

from tests.support.repo import CCLOOP, wait_for


class Screen:
    def __init__(self, repo, *args, width=80, height=24):
        """Runs `ccloop <args>`."""
        self._repo = repo
        self._socket = f"{repo.env['TMUX_TMPDIR']}/screen-{id(self)}"
        options = ("set", "-g", "status", "off", ";", "set", "-g", "remain-on-exit", "on", ";")
        size = ("-x", str(width), "-y", str(height))
        # tmux drops what it has not yet read when a pane's program exits, so one stays, as a user's shell would.
        shell = ("sh", "-c", '"$@"; exec sleep 600', "sh")
        self.tmux("-f", "/dev/null", *options, "new-session", "-d", *size, *shell, CCLOOP, *args)

    def tmux(self, *args):
        result = self._repo.run("tmux", "-u", "-S", self._socket, *args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def text(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if colours else []))

    def showing(self, *texts):
        """The screen, once it holds every one of `texts`."""
        return self.once(lambda seen: all(text in seen for text in texts), texts)

    def once(self, condition, what):
        """The screen, once it meets `condition`. Any one look may catch it half drawn."""
        try:
            return wait_for(lambda: condition(seen := self.text()) and seen)
        except AssertionError:
            raise AssertionError(f"never showed {what}:\n{self.text()}") from None

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def close(self):
        self.tmux("kill-server")


def run_tmux(repo, *args):
    """A command for the tmux server of the run itself."""
    result = repo.run("tmux", "-u", "-S", repo.status()["tmux_socket"], *args)
    assert result.returncode == 0, result.stderr
    return result.stdout


def all_shown(ours, theirs):
    """All that was written to a pseudo-terminal, which is then closed. One read gives only what has come through."""
    end, shown = b"<the end>", b""
    os.write(theirs, end)
    while not shown.endswith(end):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return shown.removesuffix(end).decode()


def accept_trust(tmux, pane, accepted):
    """Say yes in Claude's trust dialog. `tmux` runs a command and gives its output; `accepted()` is Claude going on.

    For its first moments the dialog refuses Enter, and then it moves the choice back to "No". Only that move shows it.
    """

    def on_yes():
        return "Yes" in "".join(re.findall("❯.*", tmux("capture-pane", "-p", "-t", pane))[-1:])

    def choose_yes():
        tmux("send-keys", "-t", pane, "End")
        return on_yes()

    while not accepted():
        wait_for(lambda: accepted() or choose_yes(), "the choice to trust")
        # In one write, so that the choice cannot move back between the two.
        tmux("send-keys", "-t", pane, "End", "Enter")
        wait_for(lambda: accepted() or not on_yes(), "Claude to take or refuse the answer")
