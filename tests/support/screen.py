"""A user's terminal: a pane of a second private tmux server, whose screen can be read."""

from tests.support.repo import CCLOOP, wait_for


class Screen:
    def __init__(self, repo, *args, width=80, height=24):
        """Runs `ccloop <args>`."""
        self._repo = repo
        self._socket = f"{repo.env['TMUX_TMPDIR']}/screen-{id(self)}"
        options = ("set", "-g", "status", "off", ";", "set", "-g", "remain-on-exit", "on", ";")
        size = ("-x", str(width), "-y", str(height))
        self.tmux("-f", "/dev/null", *options, "new-session", "-d", *size, CCLOOP, *args)

    def tmux(self, *args):
        result = self._repo.run("tmux", "-u", "-S", self._socket, *args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def text(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if colours else []))

    def showing(self, *texts):
        """The screen, once it holds every one of `texts`."""
        try:
            return wait_for(lambda: (seen := self.text()) and all(text in seen for text in texts) and seen)
        except AssertionError:
            raise AssertionError(f"never showed {texts}:\n{self.text()}") from None

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def close(self):
        self.tmux("kill-server")


def run_tmux(repo, *args):
    """A command for the tmux server of the run itself."""
    result = repo.run("tmux", "-u", "-S", repo.status()["tmux_socket"], *args)
    assert result.returncode == 0, result.stderr
    return result.stdout
