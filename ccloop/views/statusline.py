"""The tmux status line, and the title of the dashboard's pane."""

from ccloop.journal import Run
from ccloop.system.tmux import literal
from ccloop.views import words
from ccloop.views.audience import Audience, Command
from ccloop.views.terminal import colour_allowed


def status_line(run: Run, audience: Audience) -> list[Command]:
    states = words.tally(run)
    parts = [f"{states['landed']}/{len(run.tasks)} landed"] if run.started else ["starting"]
    parts += [f"{states['blocked']} blocked"] if states["blocked"] else []
    parts += ["NEEDS YOU"] if words.needs(run) else [] if run.state in ("running", "none") else [run.state]
    detach = f"{audience.keys.detach} to detach" if audience.keys.detach else "close the terminal to detach"
    options = {
        "status": "on",
        "status-style": "fg=colour252,bg=colour238" if colour_allowed() else "reverse",
        "status-left-length": "60",
        "status-right-length": "60",
        "status-left": f" #[bold]{', '.join(parts)}#[nobold]  ",
        # A key may be "#" or "%", and the line goes through strftime.
        "status-right": f" {literal(detach).replace('%', '%%')} ",
    }
    return [
        # The user's theme may have replaced the whole line.
        ("set", "-gu", "status-format"),
        *(("set", "-g", name, value) for name, value in options.items()),
        # For a dashboard that `attach` starts.
        ("set-environment", "-g", "NO_COLOR", "" if colour_allowed() else "1"),
    ]


def pane_title(audience: Audience) -> list[Command]:
    return [("set", "-p", "-t", audience.pane, "@title", "ccloop manager")] if audience.pane else []
