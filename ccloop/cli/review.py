"""ccloop review"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ccloop.errors import CcloopError, Exit

if TYPE_CHECKING:
    from ccloop.journal import Event, Reviewed
    from ccloop.review.panel import Outcome


@click.command("review", epilog="Example: ccloop review main..HEAD")
@click.argument("revisions", metavar="[RANGE]", required=False)
@click.option("--goal", metavar="TEXT", help="What the change is meant to do. By default, its commit messages.")
@click.option("--deep", is_flag=True, help="Review deeply, whatever the risk.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def review_command(revisions: str | None, goal: str | None, deep: bool, as_json: bool) -> Exit:
    """Review uncommitted changes, one commit, or a range such as main..HEAD, as the loop would.

    Exits with 3 if there are blockers, and with 1 if no reviewer gave a verdict.
    """
    import asyncio

    from ccloop.agents.registry import reviewer_names
    from ccloop.cli.signals import run_until_signalled
    from ccloop.config import load_settings
    from ccloop.journal import Reviewed
    from ccloop.review.findings import has_blocker
    from ccloop.review.handoff import describe_failures
    from ccloop.review.panel import Outcome
    from ccloop.review.standalone import commits, review_range, uncommitted
    from ccloop.system.project import require_project

    project = require_project(Path.cwd())
    settings = load_settings(project.root)
    reviews: list[Reviewed] = []

    def record(event: "Event") -> None:
        if isinstance(event, Reviewed):
            reviews.append(event)
            if not as_json:
                click.echo(_progress(event), err=True)

    subject = asyncio.run(commits(project, revisions) if revisions else uncommitted(project, settings.copy))
    outcome = Outcome(True)
    if not subject.empty:
        if not reviewer_names(settings):
            raise CcloopError('ccloop.toml has reviewer = "none". Name a reviewer there, or remove the line.')
        if not as_json:
            click.echo(f"Reviewing {revisions or 'uncommitted changes'}...", err=True)
        because = "asked for with --deep" if deep else ""
        outcome = run_until_signalled(
            review_range(project, settings, subject.base, subject.head, goal or subject.goal, record, because)
        )
    if as_json:
        click.echo(_json(outcome, reviews))
    elif subject.empty:
        hint = f"{revisions} changes nothing" if revisions else "no uncommitted changes. Try `ccloop review HEAD`"
        click.echo(f"Nothing to review: {hint}.")
    else:
        _show(outcome)
    if has_blocker(outcome.findings):
        return Exit.WORK_REMAINS
    if outcome.failures:
        raise CcloopError(f"No verdict. {describe_failures(outcome.failures)}\n`ccloop doctor` checks the agents.")
    return Exit.DONE


def _progress(review: "Reviewed") -> str:
    from ccloop.system.text import one_line

    if review.verdict == "exempt":
        return f"No review needed: {review.why}."
    who = review.agent + (f" ({review.model})" if review.model else "")
    who += f" in place of {review.stands_in_for}" if review.stands_in_for else ""
    result = f"failed: {review.error}" if review.error else review.verdict
    return one_line(f"{who}, {review.depth} review ({review.why}): {result}")


def _show(outcome: "Outcome") -> None:
    from ccloop.review.findings import render_findings

    if outcome.findings:
        click.echo(render_findings(outcome.findings))
    if blockers := sum(finding.severity == "blocker" for finding in outcome.findings):
        click.echo(f"Not approved: {blockers} blocker{'' if blockers == 1 else 's'}.")
    elif outcome.approved:
        click.echo("Approved.")


def _json(outcome: "Outcome", reviews: "list[Reviewed]") -> str:
    import json

    from msgspec.structs import asdict

    from ccloop.review.findings import has_blocker

    shown = ("agent", "model", "depth", "why", "verdict", "stands_in_for", "error", "seconds")
    return json.dumps(
        {
            "verdict": "approve" if outcome.approved else "revise" if has_blocker(outcome.findings) else None,
            "approved": outcome.approved,
            "findings": [asdict(finding) for finding in outcome.findings],
            "reviews": [{name: getattr(review, name) for name in shown} for review in reviews],
            "failures": [{"agent": name, "kind": f.kind, "message": f.message} for name, f in outcome.failures],
        }
    )
