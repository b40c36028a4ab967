"""`byline compare`."""

import asyncio
import shutil
import textwrap
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.models.names import usable_name
from byline.interfaces.cli.options import AsJson, Model, SessionId
from byline.interfaces.cli.terminal.output import clean, one_line, say, write, write_json
from byline.interfaces.cli.terminal.status import StatusLine
from byline.server.reports.calls import money, verdict_in_words

if TYPE_CHECKING:
    from byline.evals.experiments.replay import Recording, ReplayedTurn, Side

_GUTTER = " │ "
# After one of these, the next turn would fare no better.
_PERMANENT_ERRORS = ("auth", "quota", "unavailable", "forbidden", "killed", "budget", "not_found")


def compare(
    session: SessionId,
    model: Model = None,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the latest N replies.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Replay a session on another model, side by side.

    No tool is run. With no --model, show the answers of earlier replays, and of the models that an
    experiment sent copies to (shadows).
    """
    from byline.evals.experiments.replay import Recording
    from byline.sandbox.privacy.guard import chosen_everywhere
    from byline.store.sessions.records import find_session

    home = Home.locate()
    settings = load_settings(home.config)
    with open_store(home) as database:
        recording = Recording(database, find_session(database, session))
        numbers = range(1, len(recording) + 1)
        if last:
            numbers = numbers[-last:]
        if model:
            name = usable_name(model, settings)
            recording.check_privacy(chosen_everywhere(home, database, settings.privacy.paths))
            if not asyncio.run(_replay(home, recording, numbers, name, as_json)):
                raise typer.Exit(1)
        elif turns := [recording.turn(n, it) for n in numbers if (it := recording.recorded(n))]:
            for turn in turns:
                _show(turn, as_json)
        else:
            raise UsageError(
                "It has no shadows or replays. Name a model to replay it on: --model M"
            )
    if not as_json:
        say("To prefer an answer: byline feedback RECEIPT --over RECEIPT")


async def _replay(
    home: Home, recording: "Recording", numbers: range, model: str, as_json: bool
) -> bool:
    from byline.agent.proxy_client import ProxyClient
    from byline.proxy.launch import OwnProxy

    status, all_succeeded = StatusLine(), True
    async with OwnProxy(home) as proxy:
        client = ProxyClient(proxy.address, home.log)
        for number in numbers:
            status.wait(f"Asking {model} for reply {number} of {len(recording)}")
            try:
                side = await recording.replay(number, model, client, status.follow)
            finally:
                status.clear()
            if side.error and (not side.receipt or side.receipt.error_kind in _PERMANENT_ERRORS):
                raise BylineError(side.error)
            all_succeeded &= not side.error
            _show(recording.turn(number, [side]), as_json)
    return all_succeeded


def _show(turn: "ReplayedTurn", as_json: bool) -> None:
    if as_json:
        write_json(turn)
        return
    from rich.cells import set_cell_size

    width = max((shutil.get_terminal_size((120, 0)).columns - len(_GUTTER)) // 2, 20)
    write(f"Reply {turn.number}, after: {one_line(turn.after, 2 * width - 20)}", "bold")
    for other in turn.others:
        for parts in zip(*(_column(side, width) for side in (turn.original, other)), strict=True):
            for left, right in zip_longest(*(_wrap(it, width) for it in parts), fillvalue=""):
                write(f"{set_cell_size(left, width)}{_GUTTER}{right}".rstrip())
        if other.calls and other.calls == turn.original.calls:
            write("The tool calls are the same.", "dim")
        for change in other.receipt.changes if other.receipt else ():
            write(f"Changed for {other.model}: {change}", "dim")
        write("")


def _column(side: "Side", width: int) -> list[str]:
    """One side's text, in parts. Each part is printed level with the same part of the other."""
    facts = []
    if call := side.receipt:
        facts = [call.id, money(call.cost), f"{(call.duration_ms or 0) / 1000:.1f} s"]
        if call.invalid_tool_calls:
            facts.append(f"invalid calls: {call.invalid_tool_calls}")
    calls = (f"> {it['name']} {it['arguments']}" for it in side.calls)
    said = "\n".join(filter(None, (side.text.strip(), *calls, side.error)))
    if call and call.verdict == "mismatch":
        facts.append(verdict_in_words(call))
    return [side.model, " · ".join(facts), "─" * width, said]


def _wrap(text: str, width: int) -> list[str]:
    from rich.cells import chop_cells

    lines = clean(text).split("\n")
    wrapped = (it for line in lines for it in textwrap.wrap(line, width) or [""])
    return [piece for line in wrapped for piece in chop_cells(line, width) or [""]]
