"""The body of `byline talk`. Turns begin by voice too, so it follows the session all the time."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from byline.core.config import Home, load_settings
from byline.core.errors import BylineError, UsageError, describe
from byline.core.speech import SPEECH_PURPOSES
from byline.interfaces.cli.conversations.bylines import write_bylines
from byline.interfaces.cli.conversations.chat import InputHandler
from byline.interfaces.cli.conversations.client import ChatClient, Options, open_chat
from byline.interfaces.cli.conversations.frontend import TurnControls
from byline.interfaces.cli.conversations.slash_commands import split_command
from byline.interfaces.cli.models.names import usable_name
from byline.interfaces.cli.talk.frontend import TalkFrontend
from byline.interfaces.cli.terminal.entered import Entered
from byline.interfaces.cli.terminal.output import complain, say
from byline.server import events
from byline.server.api.client import DaemonGone, NumberedEvent
from byline.server.schemas import SessionDetail, TurnResult
from byline.server.voice.protocol import ListeningMode


async def converse(options: Options, mode: ListeningMode) -> None:
    if options.model:
        usable_name(options.model, load_settings(Home.locate().config))
    async with open_chat(options, may_ask=True) as chat:
        is_new = chat.session is None
        session = await chat.ready()
        async with TalkFrontend(chat, session.id, mode).running() as frontend:
            handler = _TalkInput(chat, frontend, [])
            if not is_new:
                await handler.introduce_session()
            say(f"Working in {chat.workspace}. Speak or type. Ctrl-D leaves.")
            await _run(chat, session, frontend, handler)
        if is_new and (detail := await chat.detail()) and not detail.title:
            with suppress(BylineError):  # Nothing was said.
                await chat.client.request("DELETE", "sessions", session.id)
                chat.session = None
        else:
            say(f"To come back: byline talk --session {session.id}")


async def _run(
    chat: ChatClient, session: SessionDetail, frontend: TalkFrontend, handler: InputHandler
) -> None:
    told_to_end, loop = asyncio.Event(), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, told_to_end.set)
    async with chat.client.numbered_events(session.id, session.length, attend=True) as stream:
        jobs = (
            _follow(chat, session.id, frontend, stream),
            _read_input(frontend, handler),
            frontend.call.run(),
            told_to_end.wait(),
        )
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def _read_input(frontend: TalkFrontend, handler: InputHandler) -> None:
    while True:
        try:
            await handler.handle(await frontend.read())
        except EOFError:
            return
        except DaemonGone:
            raise
        except (BylineError, OSError) as error:
            complain(describe(error))


async def _follow(
    chat: ChatClient,
    session: str,
    frontend: TalkFrontend,
    stream: AsyncIterator[NumberedEvent],
) -> None:
    async def steer(entered: Entered) -> None:
        frontend.call.interrupt()
        await chat.send(entered.text, chat.mentioned(entered))

    async def cancel() -> None:
        await chat.client.request("POST", "sessions", session, "cancel")

    controls = TurnControls(chat.client, steer)
    start: dict[str, str] = {}  # By the time a turn's bylines are read, the next may have begun.

    def show(number: int | None, event: events.SessionEvent) -> bool | None:
        """Whether a turn is running, if the event says."""
        frontend.show(session, event)
        if number and isinstance(event, events.MessageEvent) and not event.steers:
            start["start"] = str(number)
        return event.running if isinstance(event, events.StatusEvent) else None

    async for first in stream:
        if not show(*first):
            continue
        with frontend.busy(lambda: controls.later(cancel())):
            async with frontend.following(session, controls):
                async for numbered in stream:
                    if show(*numbered) is False:
                        break
        turn = await chat.client.get(TurnResult, "sessions", session, "turn", **start)
        start.clear()
        # The call's own byline says who heard and who spoke, once the answer has been played.
        thinking = [it for it in turn.bylines if it.purpose not in SPEECH_PURPOSES]
        write_bylines([*thinking, *turn.shadows], turn.warnings)


class _TalkInput(InputHandler):
    """It only sends a message, since `_follow` shows every turn."""

    _frontend: TalkFrontend

    async def handle(self, entered: Entered) -> bool:
        if (command := split_command(entered)) and command[0] in ("/new", "/resume"):
            raise UsageError("A call has one session. Leave with Ctrl-D, and begin another.")
        return await super().handle(entered)

    async def _turn(self, task: str | None, attached: list[Path]) -> bool:
        self._frontend.call.interrupt()
        await self._chat.send(task, attached)
        return True

    async def _compact(self) -> bool:
        await self._chat.client.request("POST", "sessions", self._chat.session or "", "compact")
        return True
