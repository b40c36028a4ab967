"""The body of `byline run`."""

from collections.abc import Sequence
from pathlib import Path

from byline.interfaces.cli.conversations.bylines import write_bylines
from byline.interfaces.cli.conversations.client import Options, open_chat
from byline.interfaces.cli.conversations.frontends import open_frontend
from byline.interfaces.cli.terminal.output import is_interactive, say, write, write_json

_INTERRUPTED = 130


async def do_task(
    task: str | None, attached: Sequence[Path], options: Options, as_json: bool
) -> int:
    async with open_chat(options, may_ask=is_interactive() and not as_json) as chat:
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
            write_bylines([*turn.bylines, *turn.shadows])
            if turn.error:
                say(f"The conversation is saved. To go on: byline run --session {turn.session}")
    if chat.was_interrupted:
        return _INTERRUPTED
    return 0 if turn.error is None else 1
