"""The report as one HTML page that loads nothing and runs nothing."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from itertools import groupby

from ccloop.journal import Event, Run
from ccloop.system.text import printable
from ccloop.views import words
from ccloop.views.document import COLUMNS, Code, Fact, Phrase, Section, document, inline
from ccloop.views.timeline import Span, Timeline

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_TICKS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)
_LEGEND = "".join(f'<span><i class="{name}"></i>{name}</span>' for name in ("work", "checks", "waiting"))


def page(run: Run, events: Sequence[Event]) -> str:
    report = document(run, events)
    anchors = {section.task.id: f"task-{number}" for number, section in enumerate(report.sections) if section.facts}
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>ccloop: {report.title}</title>",
        f"<style>\n{files(__package__).joinpath('page.css').read_text('utf-8')}</style></head><body>",
        f'<p class="brand">ccloop report</p><h1>{report.title}</h1>',
        _facts(report.facts),
        _timeline(report.timeline, anchors),
        '<h2>Tasks</h2><div class="wide"><table><thead><tr>',
        "".join(f"<th>{name}</th>" for name in COLUMNS) + "</tr></thead><tbody>",
        *(_row(section, anchors.get(section.task.id)) for section in report.sections),
        "</tbody></table></div>",
        *(_section(section, anchors[section.task.id]) for section in report.sections if section.facts),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _row(section: Section, anchor: str | None) -> str:
    name, title, state, *rest = map(_phrase, section.row)
    cells = [f'<a href="#{anchor}">{name}</a>' if anchor else name, title, _badge(state), *rest]
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _section(section: Section, anchor: str) -> str:
    task = section.task
    heading = f"<h3>{_text(task.id)}: {_text(task.title)}</h3>"
    return f'<section id="{anchor}" class="{task.state}">{heading}{_facts(section.facts)}</section>'


def _badge(state: str) -> str:
    return f'<span class="badge {state}">{state}</span>'


def _facts(facts: Sequence[Fact]) -> str:
    rows = []
    for fact in facts:
        points = "".join(f"<li>{_phrase(point)}</li>" for point in fact.points)
        output = f"<pre>{escape(printable(fact.output))}</pre>" if fact.output.strip() else ""
        term = f'<dt class="bad">{fact.label}</dt>' if fact.bad else f"<dt>{fact.label}</dt>"
        rows.append(f"{term}<dd>{_phrase(fact.phrase)}{f'<ul>{points}</ul>' if points else ''}{output}</dd>")
    return f"<dl>{''.join(rows)}</dl>"


def _timeline(line: Timeline, anchors: dict[str, str]) -> str:
    if not line.spans:
        return ""

    def at(start: float, end: float | None = None) -> str:
        width = "" if end is None else f";width:{100 * (end - start) / line.length:.3f}%"
        return f'style="left:{100 * start / line.length:.3f}%{width}"'

    slots: dict[int, list[Span]] = defaultdict(list)
    for span in sorted(line.spans, key=lambda span: (span.slot, span.start)):
        slots[span.slot].append(span)
    restarts = "".join(f'<b class="restart" title="started again" {at(moment)}></b>' for moment in line.restarts)
    lanes = []
    for slot, spans in slots.items():
        marks = []
        for name, group in groupby(spans, lambda span: span.task.id):
            own = list(group)
            link = f'href="#{anchors[name]}" ' if name in anchors else ""
            marks.append(f"<a {link}{at(own[0].start, own[-1].end)}>{_text(name)}</a>")
            for span in own:
                tip = _text(f"{name}: {span.detail}, {words.duration(span.end - span.start)}")
                marks.append(f'<i class="{span.activity}" title="{tip}" {at(span.start, span.end)}></i>')
        lanes.append(f'<span>slot {slot}</span><div class="lane">{"".join(marks)}{restarts}</div>')
    step = next((step for step in _TICKS if line.length / step <= 8), int(line.length / 8))
    ticks = "".join(
        f"<span {at(moment)}>{words.duration(moment).removesuffix(' 00s').removesuffix(' 00m')}</span>"
        for moment in range(0, int(line.length * 0.96) + 1, step)
    )
    chart = f'<div class="timeline">{"".join(lanes)}<span></span><div class="axis">{ticks}</div></div>'
    return f'<h2>Timeline</h2>{chart}<p class="legend">{_LEGEND}</p>'


def _phrase(phrase: Phrase) -> str:
    return "".join(f"<code>{_text(part.text)}</code>" if isinstance(part, Code) else _text(part) for part in phrase)


def _text(text: str) -> str:
    return escape(inline(text))
