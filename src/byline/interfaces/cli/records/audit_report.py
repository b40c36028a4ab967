"""An audit's report, for the terminal."""

from collections.abc import Iterable, Mapping
from typing import TextIO

from byline.audit.inventory import InventoryItem
from byline.audit.notes import Notes
from byline.audit.report import CAVEAT, AuditReport, Finding
from byline.interfaces.cli.terminal.output import one_line, write, write_table

_MOST_LISTED = 20
_MOST_SESSIONS = 3


def write_report(report: AuditReport, notes: Notes) -> None:
    subagents = report.subagents
    files = ", ".join(
        f"{_counted(n, 'file')} ({format})" for format, n in notes.files.most_common()
    )
    sessions = _counted(len(report.sessions) - subagents, "session")
    write(
        f"{_counted(report.responses, 'response')} in {sessions} and "
        f"{_counted(subagents, 'subagent')}, from {files or 'no log'}."
    )
    if not report.lanes:
        return
    write("")
    write_table(
        ("NAME", "SESSIONS", "SUBAGENTS", "RESPONSES", "FAMILY", "HOST", "REASONING", "VERDICTS"),
        (
            (
                row.name,
                *(f"{count:,}" for count in (row.sessions, row.subagents, row.responses)),
                row.share(row.families),
                row.share(row.hosts),
                ", ".join(row.reasoning) or "none seen",
                ", ".join(f"{count:,} {verdict}" for verdict, count in row.verdicts.most_common()),
            )
            for row in report.models
        ),
    )
    _write_lanes(report)
    for finding in report.findings:
        _write_finding(finding)
    write_alerts(report)
    for outlier in report.outliers[:_MOST_LISTED]:
        session = outlier.session
        parent = f", a subagent of {session.parent}" if session.parent else ""
        write(f"\nOutlier: {_line(f'session {session.id}{parent}')}", "yellow")
        _write_indented([*(f"- {reason}" for reason in outlier.reasons), f"In {session.file}"])
    if len(report.outliers) > _MOST_LISTED:
        write(
            f"\nAnd {len(report.outliers) - _MOST_LISTED:,} more outliers. --html lists them all."
        )
    clean = "No name is contradicted, and none is unmasked. " if report.is_clean else ""
    write(f"\n{clean}{CAVEAT}")


def write_alerts(report: AuditReport, file: TextIO | None = None) -> None:
    for alert in report.alerts:
        write(f"\n{alert.kind.capitalize()}: {_line(alert.headline)}", "yellow", file)
        where = f"First at {alert.file}:{alert.line}" if alert.line else f"In {alert.file}"
        _write_indented([*alert.details, where] if alert.file else alert.details, file)


def _write_lanes(report: AuditReport) -> None:
    write("")
    write_table(
        ("LANE", "NAME", "RESPONSES", "FAMILY", "BY", "TOGETHER", "THROUGH TIME"),
        (
            (
                row.lane,
                row.name,
                f"{row.pooled.replies:,}",
                row.families,
                row.pooled.basis or "-",
                row.pooled.verdict,
                row.through_time,
            )
            for row in report.lanes
        ),
    )
    if verdicts := report.conversation_verdicts.most_common():
        write(f"\nConversations, each as a whole: {', '.join(f'{n:,} {v}' for v, n in verdicts)}.")
    for row in report.unmasked_by_counts:
        write(f"\nUnmasked by counts: {_line(f'{row.name}, through {row.lane}')}", "yellow")
        _write_indented([row.pooled.sentence])


def write_notes(
    notes: Notes, mapped: Mapping[str, str], items: list[InventoryItem] | None, file: TextIO
) -> None:
    if items:
        write("", file=file)
        rows = ((item.kind, item.name, item.use, _found_in(item)) for item in items)
        write_table(("KIND", "NAME", "SEEN IN USE", "SHIPPED IN"), rows, file)
    elif items is not None:
        write("\nThe other files name no model, endpoint, key or switch.", file=file)
    if guessed := notes.files["generic"]:
        files = _counted(guessed, "file")
        write(f"\nThe responses in {files} of an unknown format are guesses.", "yellow", file)
    for why, places in notes.doubts.items():
        name, number = next(iter(places.items()))
        write(
            f"\nThe count may be wrong in {_counted(len(places), 'file')}: {why}.", "yellow", file
        )
        write(f"  First at {_line(name)}:{number}", "dim", file)
    if notes.taken:
        write(
            "\nFields taken from an unknown format (correct one with --map FIELD=PATH):", file=file
        )
        for field, paths in sorted(notes.taken.items()):
            listed = ", ".join(f"{path} ({count:,})" for path, count in paths.most_common(5))
            write(f"  {field:<10} {_line(listed)}", file=file)
    for field in mapped.keys() - notes.taken.keys() - ({"role"} if notes.taken else set()):
        write(
            f"--map {field}={mapped[field]} matched nothing in an unknown format.", "yellow", file
        )
    if skips := notes.skips:
        whole = len({skip.file for skip in skips if skip.line is None})
        parts = sum(skip.count for skip in skips if skip.line is not None)
        write(f"\nSkipped {_counted(whole, 'file')} and {_counted(parts, 'record')}:", file=file)
        for skip in skips[:_MOST_LISTED]:
            where = skip.file if skip.line is None else f"{skip.file}:{skip.line}"
            times = f", and {skip.count - 1:,} more like it" if skip.count > 1 else ""
            write(f"  {_line(where)}: {_line(skip.what)}{times}", "dim", file)
        if len(skips) > _MOST_LISTED:
            write(f"  And {len(skips) - _MOST_LISTED:,} more. --html lists them all.", "dim", file)


def _write_finding(finding: Finding) -> None:
    style = "red" if finding.verdict == "mismatch" else "yellow"
    write(f"\n{finding.verdict.capitalize()}: {_line(finding.headline)}", style)
    named = ", ".join(list(finding.sessions)[:_MOST_SESSIONS])
    more = ", ..." if len(finding.sessions) > _MOST_SESSIONS else ""
    served = f", served by {', '.join(sorted(finding.hosts))}" if finding.hosts else ""
    sessions = _counted(len(finding.sessions), "session")
    lines = [f"{_counted(finding.responses, 'response')}{served}, in {sessions}: {named}{more}"]
    lines += [
        f"- {words}: {where.count:,}, first at {where.file}:{where.line}"
        for words, where in finding.evidence.items()
    ]
    _write_indented([*lines, *finding.cannot_tell])


def _write_indented(lines: Iterable[str], file: TextIO | None = None) -> None:
    for line in lines:
        write(f"  {_line(line)}", file=file)


def _found_in(item: InventoryItem) -> str:
    return f"{item.file} and {item.files - 1:,} more" if item.files > 1 else item.file or "-"


def _line(text: str) -> str:
    return one_line(text, 2000)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
