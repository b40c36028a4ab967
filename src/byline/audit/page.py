"""The report as one HTML page, which has no scripts and loads nothing."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from importlib.resources import files

import jinja2

from byline.audit.report import CAVEAT, AuditReport
from byline.audit.response import when
from byline.audit.survey import Survey
from byline.audit.totals import SessionTotals
from byline.llm.fingerprints.pooling import Pooled

_WORST_FIRST = ("mismatch", "suspect", "unmasked", "consistent", "inconclusive")
_TICKS = 5
_DEEPEST = 30


@dataclass
class Node:
    """A session in the page's tree of agents and subagents."""

    id: str
    session: SessionTotals | None = None  # None for a parent whose own log was not read.
    children: list["Node"] = field(default_factory=list)
    is_outlier: bool = False
    pooled: list[Pooled] = field(default_factory=list)  # One for each model's name.

    @property
    def verdicts(self) -> set[str]:
        own = self.session.verdicts if self.session else set()
        return own | {pooled.verdict for pooled in self.pooled}

    @property
    def stands_out(self) -> bool:
        own = self.verdicts & {"mismatch", "suspect", "unmasked"}
        return bool(own) or self.is_outlier or any(child.stands_out for child in self.children)


@dataclass(frozen=True)
class Span:
    """A session's bar on the page's timeline."""

    session: SessionTotals
    verdict: str
    left: float  # Per cent.
    width: float


def render(survey: Survey) -> str:
    report = survey.report
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"n": "{:,}".format, "path": _without_home, "worst": _worst}
    template = files("byline.audit").joinpath("page.html").read_text("utf-8")
    lanes, ticks = _timeline(report)
    return environment.from_string(template).render(
        report=report,
        notes=survey.notes,
        inventory=survey.inventory,
        lanes=lanes,
        ticks=ticks,
        tree=_tree(report),
        caveat=CAVEAT,
    )


def _without_home(path: str) -> str:
    home = os.path.expanduser("~").rstrip("/") + "/"
    if home == "/":
        return path
    short = f"~/{path.removeprefix(home)}" if path.startswith(home) else path
    return short.replace(home.replace("/", "-"), "-~-")  # Agents name a folder after a project's.


def _worst(verdicts: set[str]) -> str:
    return next(verdict for verdict in _WORST_FIRST if verdict in verdicts)


def _tree(report: AuditReport) -> list[Node]:
    odd = {id(outlier.session) for outlier in report.outliers}
    nodes = {(s.format, s.id): Node(s.id, s, is_outlier=id(s) in odd) for s in report.sessions}
    for row in report.conversations:
        nodes[row.session.format, row.session.id].pooled.append(row.pooled)
    roots = []
    for session in report.sessions:
        node = nodes[session.format, session.id]
        if session.parent is None or not _leads_to_a_root(session, nodes):
            roots.append(node)
            continue
        if (session.format, session.parent) not in nodes:
            roots.append(nodes.setdefault((session.format, session.parent), Node(session.parent)))
        nodes[session.format, session.parent].children.append(node)
    return sorted(roots, key=lambda node: not node.stands_out)


def _leads_to_a_root(session: SessionTotals, nodes: dict[tuple[str, str], Node]) -> bool:
    """A log may make a session its own ancestor."""
    for _ in range(_DEEPEST):
        above = nodes.get((session.format, session.parent or ""))
        if above is None or above.session is None:
            return True
        session = above.session
    return False


def _timeline(report: AuditReport) -> tuple[dict[str, list[Span]], list[str]]:
    timed = []
    for session in report.sessions:
        times = [t for t in map(when, (session.first, session.last)) if t]
        if times:
            timed.append((session, min(times), max(times)))
    if not timed:
        return {}, []
    start, end = min(first for _, first, _ in timed), max(last for *_, last in timed)
    length = (end - start).total_seconds() or 1
    lanes = defaultdict(list)
    pooled = {(id(row.session), row.name): row.pooled.verdict for row in report.conversations}
    for session, first, last in timed:
        left, width = (100 * d.total_seconds() / length for d in (first - start, last - first))
        for name in session.models:
            alone = {judged.verdict for own, judged in session.tallies if own == name}
            verdict = _worst({*alone, pooled[id(session), name]})
            lanes[name].append(Span(session, verdict, left, width))
    form = "%Y-%m-%d" if length > 5 * 86_400 else "%Y-%m-%d %H:%M"
    ticks = [format(start + (end - start) * n / (_TICKS - 1), form) for n in range(_TICKS)]
    return {row.name: lanes[row.name] for row in report.models if row.name in lanes}, ticks
