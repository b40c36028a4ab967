"""`byline usage`."""

import re
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from byline.core.config import Home, Settings, load_settings
from byline.core.conversation import timestamp
from byline.core.errors import UsageError
from byline.interfaces.cli.clients.tokens import unknown_token_problem
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.records.times import parse_time
from byline.interfaces.cli.terminal.output import say, warn, write, write_json, write_table
from byline.llm.routing.speech import is_speech_model
from byline.server.reports.calls import money

if TYPE_CHECKING:
    from byline.store import Database

_GROUPS = ("day", "token", "lane", "model")


def usage(
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT", help="Group by model, lane, token or day, or several with commas."
        ),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DAY", help="From this day, or an age such as 7d.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DAY", help="Up to and including this day.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add up calls, tokens and cost, and show budgets.

    Days are in UTC.
    """
    from byline.store.access.tokens import live_tokens
    from byline.store.ledger.spending import totals

    default = _GROUPS if as_json else ("model",)
    groups = list(dict.fromkeys(re.findall(r"[^,\s]+", " ".join(by or default).lower())))
    if not groups or set(groups) - set(_GROUPS):
        raise UsageError(f"--by takes some of: {', '.join(_GROUPS)}.")
    home = Home.locate()
    with open_store(home) as database:
        rows = totals(database, groups, _day(since), _day(until))
        if as_json:
            for row in rows:
                write_json(row)
            return
        if rows:
            total = {groups[0]: "all"} | {
                k: sum(r[k] for r in rows) for k in rows[0] if k not in groups
            }
            headings = (*map(str.upper, groups), "CALLS", "IN", "CACHED", "OUT", "COST")
            shown = [*rows, total] if len(rows) > 1 else rows
            if total["mismatches"]:
                marked = ((*_cells(row, groups), f"{row['mismatches']:,}") for row in shown)
                write_table((*headings, "MISMATCHES"), marked)
                warn("A mismatch is an answer with the fingerprints of another model.")
            else:
                write_table(headings, (_cells(row, groups) for row in shown))
        else:
            say("No calls were made in that time.")
        settings = load_settings(home.config)
        _write_budgets(settings, database)
        if problem := unknown_token_problem(settings, live_tokens(database)):
            warn(problem)


def _day(written: str | None) -> str | None:
    if written is None:
        return None
    ages = {"today": "0d", "yesterday": "1d"}
    written = written.strip()
    if re.fullmatch(r"\d{4}-\d\d-\d\d", written):
        written += "T00:00Z"
    return timestamp(parse_time(ages.get(written.lower(), written)))[:10]


def _cells(row: dict[str, Any], groups: list[str]) -> tuple[str, ...]:
    prompt = row["input"] + row["cache_read"] + row["cache_write"]
    unknown = f", and {row['unpriced']:,} unknown" if row["unpriced"] else ""
    if row["guessed"]:
        unknown += f" (budgets count {money(row['guessed'])} more)"
    names = ("(agent)" if (name := row.get(group, "")) is None else name for group in groups)
    tokens = [f"{count:,}" for count in (prompt, row["cache_read"], row["output"])]
    if not prompt and is_speech_model(row.get("model", ""), Settings()):  # It counts no tokens.
        tokens = ["-"] * 3
    return (*names, f"{row['calls']:,}", *tokens, money(row["cost"]) + unknown)


def _write_budgets(settings: Settings, database: "Database") -> None:
    from byline.server.reports.budgets import allowances

    rows = [
        (it.token or "(overall)", it.period, money(it.spent), money(it.limit))
        for it in database.query(partial(allowances, settings))
    ]
    if rows:
        write("")
        write_table(("BUDGET", "PERIOD", "SPENT", "LIMIT"), rows)
