"""The commands of `chat` that only tell something: /help, /status, /diff and /seen."""

import asyncio
import os
import shutil
from pathlib import Path

from msgspec.structs import replace
from rich.text import Text

from byline.core.errors import UsageError
from byline.core.text import plural
from byline.interfaces.cli.conversations.changes import change_lines
from byline.interfaces.cli.conversations.client import ChatClient
from byline.interfaces.cli.conversations.meter import read_meter
from byline.interfaces.cli.conversations.slash_commands import COMMANDS, MODES
from byline.interfaces.cli.terminal.output import can_redraw, one_line, say, write, write_table
from byline.interfaces.cli.terminal.styled import plain, wrapped, write_lines
from byline.server.schemas import TurnDiff

_KEYS = {
    "@FILE": "attach a file",
    "Alt-Enter, Ctrl-J": "start a new line, as \\ and Enter does",
    "Tab": "complete",
    "Shift-Tab": "change the mode",
    "Esc, Ctrl-C": "stop the turn",
    "Ctrl-O": "print all of the last tool result",
    "Up, Ctrl-R": "reach earlier messages",
}


def show_help() -> None:
    rows = {f"{name} {it.argument}": it.purpose for name, it in COMMANDS.items()}
    say("\n".join(line.plain for line in _two_columns(rows | (_KEYS if can_redraw() else {}))))


async def show_status(chat: ChatClient) -> None:
    meter, detail, calls = await read_meter(chat), await chat.detail(), await chat.receipts()
    rows = {
        "Session": f"{detail.id}: {one_line(detail.title)}" if detail else "not begun",
        "Workspace": chat.workspace,
        "Model": meter.model,
        "Mode": f"{meter.mode}: {MODES[meter.mode]}",
        "Private": "yes: first-party models only, and no network" if meter.private else "no",
        "Runs in": "the daemon" if chat.link.is_daemon else "this command",
    }
    if detail:
        window = f", {meter.context_used}" if meter.context else ""
        rows["Context"] = f"about {meter.tokens:,} tokens{window}"
        rows["Cost"] = f"{meter.spent}, in {plural(len(calls), 'call')}"
        rows["Sent to"] = ", ".join(dict.fromkeys(call.model for call in calls)) or "no model"
        for process in detail.processes:
            rows[f"Process {process.number}"] = one_line(f"{process.command} {process.url or ''}")
    write_lines(_two_columns(rows))


async def changes_of(chat: ChatClient, turn: str | None = None) -> TurnDiff | None:
    """Of that turn, or else of the latest that changed a file."""
    if not chat.session:
        return None
    query = {"turn": turn} if turn else {}
    return await chat.client.get(TurnDiff, "sessions", chat.session, "diff", **query)


async def show_diff(chat: ChatClient, which: str) -> None:
    """`which` is empty, a turn's number, "all", or a path."""
    is_path = not (which in ("", "all") or which.isdecimal())
    changes = await changes_of(chat, "all" if is_path else which)
    if changes and is_path:
        wanted = Path(os.path.relpath(Path(chat.workspace, which), chat.workspace))
        files = [file for file in changes.files if Path(file.path).is_relative_to(wanted)]
        changes = replace(changes, files=files, more_files=0, not_covered=[])
    if not changes or not (changes.files or changes.not_covered):
        say(f"The agent has not changed {which}." if is_path else "The agent has changed no file.")
        return
    write_lines(change_lines(changes))
    if len(changes.turns) > 1 and not which:
        say(f"Turns that changed files: {', '.join(map(str, changes.turns))}. Try /diff all.")


async def show_who_saw(path: Path) -> None:
    from byline.interfaces.cli.records.seen import seen

    await asyncio.to_thread(seen, path)


async def show_seen(chat: ChatClient) -> None:
    """What each model was shown in this conversation, its subagents' included."""
    from byline.agent.exposure.seen_by import Shown

    if not (calls := await chat.receipts()):
        raise UsageError("No model has been called yet. /seen PATH asks about any file.")
    sessions, inside = {call.session for call in calls}, f"{chat.workspace}/"
    scratch = chat.home.scratch.resolve()
    for model in dict.fromkeys(call.model for call in calls):
        shown = await chat.client.get(Shown, "seen", by=model)
        here = [it for it in shown.conversations if it.session in sessions]
        rows = [
            (it.exposure, (it.path or f"{it.name} (uploaded)").removeprefix(inside), it.how)
            for conversation in here
            for it in conversation.items
            if not (it.path and Path(it.path).is_relative_to(scratch))  # The agent's own files.
        ]
        write(f"{model} was sent what was said here{', and:' if rows else '.'}", "bold")
        if rows:
            write_table(("EXPOSURE", "FILE", "THROUGH"), dict.fromkeys(rows))
    say("Text that you pasted is not listed. /seen PATH looks for a file's text too.")


def _two_columns(rows: dict[str, str]) -> list[Text]:
    width, column = shutil.get_terminal_size((1000, 24)).columns, max(map(len, rows)) + 2
    if width < column + 30:
        return [
            line
            for name, value in rows.items()
            for line in (plain(name, "bold"), *wrapped(plain(value), width, "  "))
        ]
    return [
        line
        for name, value in rows.items()
        for line in wrapped(plain(value), width, plain(name.ljust(column), "bold"))
    ]
