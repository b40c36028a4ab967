"""`byline receipts` and `byline verify`."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from byline.core.config import Home, load_settings
from byline.core.conversation import Receipt
from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.terminal.output import (
    local_time,
    one_line,
    say,
    write,
    write_json,
    write_table,
)
from byline.server.reports.calls import money

if TYPE_CHECKING:
    from byline.store import Database

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_WHEN = "A date, a date and time, or an age such as 30m, 2h or 7d."


def receipts(
    receipt: Annotated[
        str | None, typer.Argument(metavar="[RECEIPT]", help="Show this one in full.")
    ] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Only this session's.")] = None,
    token: Annotated[str | None, typer.Option(metavar="NAME", help="Only this token's.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="LANE/ID, a lane or an id.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_WHEN)] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Before this; a date counts in full.")
    ] = None,
    last: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the latest N.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object to a line.")] = False,
) -> None:
    """List model calls, oldest first."""
    from byline.store import Database
    from byline.store.ledger.receipts import find_receipts

    with Database(Home.locate().store) as database:
        found = find_receipts(
            database,
            session=_whole_id(database, session) if session else None,
            receipt=receipt,
            token=token,
            model=model,
            since=moment(since) if since else None,
            until=moment(until, end_of_day=True) if until else None,
            last=last,
        )
        if as_json:
            for each in found:
                write_json(each)
        elif receipt:
            _write_in_full(list(found))
        elif rows := [_cells(each) for each in found]:
            write_table(
                (
                    "TIME",
                    "RECEIPT",
                    "TOKEN",
                    "SESSION",
                    "MODEL",
                    "STATUS",
                    "VERDICT",
                    "IN",
                    "OUT",
                    "COST",
                    "SECONDS",
                    "CHANGES",
                ),
                rows,
            )
        else:
            say("There are no receipts that match.")


def capture(
    receipt: Annotated[str, typer.Argument(metavar="RECEIPT", help="A receipt's id.")],
) -> None:
    """Print an outside client's request and its reply, if capture was on."""
    from byline.store import Database
    from byline.store.ledger.captures import find_capture

    home = Home.locate()
    with Database(home.store) as database:
        found = find_capture(database, receipt, load_settings(home.config).proxy.keep_days)
    if found is None:
        raise BylineError(
            f"Nothing is captured for {receipt}. Bodies are stored only while config.toml has "
            "capture = true under [proxy], and they expire."
        )
    write_json(found)


def verify() -> None:
    """Check the receipts' hash chains. Exits with 1 if one is broken."""
    from byline.store import Database
    from byline.store.ledger import receipts as stored

    with Database(Home.locate().store) as database:
        verdict = stored.verify(database)
    for problem in verdict.problems:
        write(problem, "red")
    state = "Broken" if verdict.problems else "Intact"
    write(f"{state}. Receipts: {verdict.receipts:,}. Chains: {verdict.chains:,}.")
    if verdict.pruned:
        write(f"Older rows removed by retention: {verdict.pruned:,}.")
    raise typer.Exit(1 if verdict.problems else 0)


def moment(text: str, end_of_day: bool = False) -> datetime:
    """A time without a zone is in the user's."""
    text = text.strip()
    try:
        if age := re.fullmatch(r"(\d+) ?([smhdw])", text.lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        days_ago = {"today": 0, "yesterday": 1}.get(text.lower())
        if days_ago is not None:
            text = str(datetime.now().date() - timedelta(days=days_ago))
        whole_day = end_of_day and len(text) <= len("2026-01-31")
        return (datetime.fromisoformat(text.upper()) + timedelta(days=whole_day)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time. Write 2026-01-31, 2026-01-31T09:30, today or 2h."
        ) from None


def _write_in_full(found: list[Receipt]) -> None:
    if not found:
        raise UsageError("There is no such receipt. See `byline receipts`.")
    for name, value in msgspec.to_builtins(found[0]).items():
        if isinstance(value, dict):
            value = ", ".join(f"{kind} {count:,}" for kind, count in value.items())
        for line in value if isinstance(value, tuple | list) else [value] * (value is not None):
            write(f"{name:<15} {one_line(str(line), 3000)}")


def _whole_id(database: "Database", start: str) -> str:
    from byline.store.ledger.receipts import sessions_starting
    from byline.store.sessions.records import find_session

    found = sessions_starting(database, start)
    if len(found) > 1 and start not in found:
        raise UsageError(f"{len(found)} sessions start with {start!r}. Give more of its id.")
    return min(found, key=len) if found else find_session(database, start).id


def _cells(receipt: Receipt) -> tuple[str, ...]:
    return (
        local_time(receipt.time),
        receipt.id,
        receipt.token or "-",
        receipt.session or "-",
        receipt.model + (f" ({receipt.purpose})" if receipt.copies else ""),
        receipt.status + (f" ({receipt.error_kind})" if receipt.error_kind else ""),
        receipt.verdict or "-",
        f"{receipt.usage.prompt:,}",
        f"{receipt.usage.output:,}",
        money(receipt.cost),
        "-" if receipt.duration_ms is None else f"{receipt.duration_ms / 1000:.1f}",
        str(len(receipt.changes) or "-"),
    )
