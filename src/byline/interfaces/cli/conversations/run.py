"""The body of `byline run`."""

import asyncio
import fcntl
import os
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from byline.core.errors import UsageError
from byline.core.system.files import decode_text
from byline.interfaces.cli.conversations.bylines import write_bylines
from byline.interfaces.cli.conversations.client import Options, open_chat
from byline.interfaces.cli.conversations.frontends import open_frontend
from byline.interfaces.cli.terminal.output import is_interactive, say, warn, write, write_json

_INTERRUPTED = 130


def run_task(task: str | None, attached: Sequence[Path], options: Options, as_json: bool) -> int:
    """Returns the exit status."""
    if task not in (None, "-") and _input_is_waiting():
        warn("Standard input is ignored. To send it, pipe in the task too, and give - as the task.")
    if task is not None:
        given = sys.stdin.buffer.read() if task == "-" else task.encode(errors="surrogateescape")
        task = decode_text(given, errors="replace").strip()
    if task == "" or (task is None and not (options.continue_last or options.session)):
        raise UsageError('Say what to do, as in: byline run "Summarise notes.txt"')
    if attached and task is None:
        raise UsageError("Say what to do with the attachment.")
    return asyncio.run(_do_task(task, attached, options, as_json))


def _input_is_waiting() -> bool:
    """Without reading it: the input may be meant for a loop around this command."""
    with suppress(OSError):
        return not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    return False


async def _do_task(
    task: str | None, attached: Sequence[Path], options: Options, as_json: bool
) -> int:
    async with open_chat(
        options, may_ask=is_interactive() and not as_json, whole_api=False
    ) as chat:
        if options.detach:
            await chat.send(task, attached, detached=True)
            if as_json:
                write_json({"session": chat.session})
            else:
                write(str(chat.session))
            say(f"To follow it: byline run --session {chat.session}")
            return 0
        if options.session and task is None and (finished := await chat.finished()):
            turn = finished  # It was to be followed, and has ended meanwhile.
            if not as_json:
                write(turn.answer)
        else:
            async with open_frontend(chat, as_json) as frontend:
                turn = await chat.take_turn(frontend, task, attached)
        if as_json:
            write_json(turn)
        else:
            write_bylines([*turn.bylines, *turn.shadows], turn.warnings)
            if turn.error:
                say(f"The conversation is saved. To go on: byline run --session {turn.session}")
    if chat.was_interrupted:
        return _INTERRUPTED
    return 0 if turn.error is None else 1
