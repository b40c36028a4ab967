"""`byline audit`."""

import gc
import os
import re
import sys
from contextlib import closing, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from byline.core.config import Home
from byline.core.errors import UsageError, describe
from byline.interfaces.cli.terminal.output import say, write_json

_FAILURES = (
    "mismatch", "unmasked", "inconclusive", "outlier", "skipped",
    "suspect", "changed", "mixed", "overbilled", "probe",
)  # fmt: skip
_TRY_MAP = " If its format is its own, try --map, as in --map role=who,model=meta.engine."


def audit(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH",
            readable=False,
            help="Logs, folders or archives. By default, agents' usual folders.",
        ),
    ] = None,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help="Print one JSON object for each response.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the report as one JSON document.")
    ] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report as an HTML page.")
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", help=f"Also exit with 1 on: {', '.join(_FAILURES[1:])}."),
    ] = None,
    mapping: Annotated[
        list[str] | None,
        typer.Option(
            "--map", metavar="FIELD=PATH", help="Say where an unknown format has a field."
        ),
    ] = None,
    inventory: Annotated[
        bool,
        typer.Option(
            "--inventory", help="Also list the models, endpoints and keys that other files name."
        ),
    ] = False,
    fingerprints: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="More rules for recognising models, tried first."),
    ] = None,
    no_counts: Annotated[
        bool, typer.Option("--no-counts", help="Load no tokenizers, to save time and memory.")
    ] = False,
) -> None:
    """Tell from any agent's logs which model really answered.

    Exits with 1 on a mismatch: a response that is not from the model that it names.
    """
    from byline.audit.notes import NO_RESPONSES
    from byline.audit.readers.guesses import parse_map
    from byline.audit.survey import survey
    from byline.interfaces.cli.records.audit_report import write_alerts, write_notes, write_report
    from byline.interfaces.cli.terminal.status import ByteMeter
    from byline.llm.fingerprints import Examiner
    from byline.llm.fingerprints.loading import load_rules
    from byline.llm.fingerprints.tokenizers import how_to_install, load_tokenizers

    if as_json and jsonl:
        raise UsageError("Give --json or --jsonl, but not both.")
    failures, mapped, home = _parse_fail_on(fail_on or []), parse_map(mapping or []), Home.find()
    examiner = Examiner(load_rules(home, *fingerprints or []))
    if html:
        _check_html_path(html)
    gc.set_threshold(20_000)  # The totals only grow, and searching them for garbage finds none.
    places = _existing(paths) if paths else _default_paths(home)
    with closing(ByteMeter(draws=not (jsonl and sys.stdout.isatty()))) as meter:
        emit = _write_row if jsonl else None
        tokenizers = {} if no_counts else load_tokenizers(home.cache)
        found = survey(places, examiner, mapped, meter, emit, inventory, tokenizers)
    sys.stdout.flush()
    found_logs = any(place not in found.barren for place in places)
    is_shown = found_logs and not (jsonl or as_json)
    if is_shown:
        write_report(found.report, found.notes)
        if found.report.wants_tokenizers and not no_counts:
            say(f"Token counts may name more of these. {how_to_install()}")
    elif found_logs and as_json:
        from byline.audit.document import document

        write_json(document(found))
    else:
        write_alerts(found.report, sys.stderr)
    write_notes(found.notes, mapped, found.inventory, sys.stdout if is_shown else sys.stderr)
    if html and found_logs:
        from byline.audit.page import render

        html.write_text(render(found), "utf-8", errors="replace")
        say(f"Wrote {html}.")
    # A shell's * brings in unrelated files, so one of those among others is only skipped.
    if empty := [p for p in found.barren if not found_logs or (paths and p.is_dir())]:
        is_json = any(skip.what == NO_RESPONSES for skip in found.notes.skips)
        advice = _TRY_MAP if is_json else ""
        raise UsageError(f"No log could be read in {', '.join(map(str, empty))}.{advice}")
    kinds = found.report.kinds | {"skipped" for skip in found.notes.skips if skip.is_loss}
    raise typer.Exit(1 if kinds & failures else 0)


def _write_row(row: object) -> None:
    with suppress(UnicodeError):
        if (line := msgspec.json.encode(row)).isascii() and b"\x7f" not in line:
            sys.stdout.buffer.write(line + b"\n")
            return
    sys.stdout.flush()
    write_json(row)


def _parse_fail_on(written: list[str]) -> set[str]:
    named = {word.removesuffix("s") for word in re.findall(r"[^,\s]+", " ".join(written).lower())}
    if not named <= set(_FAILURES):
        raise UsageError(f"--fail-on takes some of: {', '.join(_FAILURES)}.")
    return named | {"mismatch"}


def _check_html_path(path: Path) -> None:
    """`--html *.jsonl` would otherwise write over a log."""
    if not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"--html needs a file in a folder that exists, which {path} is not.")
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--html would replace {path}, which is not a page. Name another file.")


def _existing(paths: list[Path]) -> list[Path]:
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            raise UsageError(describe(error)) from None
    return paths


def _default_paths(home: Home) -> list[Path]:
    from byline.audit.default_paths import usual_places

    if home.store != home.database:
        say("Byline's own store is on PostgreSQL. To audit it, name a `byline store backup`.")
    places = list(usual_places(home.database))
    found = [(agent, path) for agent, path in places if path.exists()]
    if not found:
        looked = "".join(f"\n  {path}" for _, path in places)
        raise UsageError(
            f"No agent's logs are in the usual places. Name a path. Looked in:{looked}"
        )
    for agent, own in groupby(found, itemgetter(0)):
        say(f"Reading {agent}: {os.path.commonpath([path for _, path in own])}")
    return [path for _, path in found]
