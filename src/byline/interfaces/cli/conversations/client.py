"""One conversation, as `run` and `chat` hold it."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from byline.core.config import Home, load_settings
from byline.core.errors import UsageError
from byline.core.sandbox_kind import SandboxKind
from byline.interfaces.cli.connection import ServerLink, connect_to_server
from byline.interfaces.cli.conversations.keyboard import Keyboard
from byline.interfaces.cli.conversations.screen import Screen
from byline.interfaces.cli.paths import chosen_workspace, model_name
from byline.interfaces.cli.terminal.output import is_interactive, say
from byline.server import events
from byline.server.api.client import DaemonGone
from byline.server.schemas import (
    Attachment,
    NewMessage,
    NewModel,
    NewSession,
    Sent,
    SessionDetail,
    SessionSummary,
    TurnResult,
)


@dataclass(frozen=True)
class Options:
    """The flags that `run` and `chat` share."""

    model: str | None
    workspace: Path | None
    sandbox: SandboxKind
    continue_last: bool
    session: str | None
    private: bool
    use_daemon: bool
    detach: bool = False


class ChatClient:
    """One conversation in the terminal, held through the API."""

    def __init__(self, home: Home, link: ServerLink, screen: Screen, options: Options) -> None:
        self.home, self.link, self.client, self._screen = home, link, link.client, screen
        self.session: str | None = None  # Made when there is first something to say.
        self.workspace = ""
        self.private = options.private
        self.model: tuple[str, Literal["flag", "chat"]] | None = None  # For a new session.
        self.was_interrupted = self.was_told_to_end = False
        self._sandbox = options.sandbox

    async def detail(self) -> SessionDetail | None:
        return (
            await self.client.get(SessionDetail, "sessions", self.session) if self.session else None
        )

    async def choose(self, model: str, by: Literal["flag", "chat"]) -> None:
        if self.session:
            await self._post("model", NewModel(model, by))
        self.model = model, by

    async def go_private(self) -> None:
        if self.session:
            await self._post("private")
        self.private = True

    async def send(self, task: str | None, attached: Sequence[Path] = ()) -> Sent:
        """With no task, it goes on with the last one."""
        session = self.session or (await self._ready()).id
        files = tuple(Attachment(os.path.abspath(path)) for path in attached)
        message = NewMessage(task, files, self._sandbox)
        return await self.client.post(Sent, "sessions", session, "messages", body=message)

    async def finished(self) -> TurnResult | None:
        """The latest turn, if it has its answer."""
        if not (detail := await self.detail()) or detail.unfinished or not detail.title:
            return None
        return await self.client.get(TurnResult, "sessions", detail.id, "turn")

    async def take_turn(self, task: str | None, attached: Sequence[Path] = ()) -> TurnResult:
        """Shows the turn until it ends. Ctrl-C stops it, and a typed line steers it."""
        with self._catching_signals() as interrupted:
            is_new, detail = self.session is None, await self._ready()
            self._screen.session = detail.id
            async with self.client.events(detail.id, detail.length, is_interactive()) as stream:
                backlog = [await anext(stream)]
                while not isinstance(backlog[-1], events.StatusEvent):
                    backlog.append(await anext(stream))
                try:
                    await self.send(task, attached)
                except UsageError:
                    if is_new:  # Wrong use leaves nothing behind.
                        await self.client.request("DELETE", "sessions", detail.id)
                        self.session = None
                    raise
                await self._follow(backlog, stream, interrupted)
            self.was_interrupted = interrupted.is_set()
        return await self.client.get(TurnResult, "sessions", detail.id, "turn")

    async def _follow(
        self,
        backlog: list[events.SessionEvent],
        stream: AsyncIterator[events.SessionEvent],
        interrupted: asyncio.Event,
    ) -> None:
        turns = 1

        async def steer(line: str) -> None:
            nonlocal turns
            if (await self.send(line)).began:  # The turn had just ended.
                turns += 1

        async def cancel() -> None:
            await interrupted.wait()
            with suppress(DaemonGone):
                await self._post("cancel")

        with ExitStack() as stack:
            stack.callback(self._screen.settle)
            stack.callback(asyncio.create_task(cancel()).cancel)
            while turns:
                async with Keyboard(self.client, self._screen, steer) as keyboard:
                    while backlog:
                        self._show(backlog.pop(0), keyboard)
                    async for event in stream:
                        self._show(event, keyboard)
                        if isinstance(event, events.StatusEvent) and not event.running:
                            break
                turns -= 1

    def _show(self, event: events.SessionEvent, keyboard: Keyboard) -> None:
        self._screen.observe(event)
        keyboard.observe(event)

    @contextmanager
    def _catching_signals(self) -> Iterator[asyncio.Event]:
        """A terminal that closes leaves the turn to the daemon, if there is one."""
        interrupted, loop = asyncio.Event(), asyncio.get_running_loop()

        def interrupt(number: int) -> None:
            self.was_told_to_end |= number != signal.SIGINT
            interrupted.set()

        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                is_ignored = signal.getsignal(number) == signal.SIG_IGN  # As under nohup.
                if number != signal.SIGHUP or not (self.link.is_daemon or is_ignored):
                    loop.add_signal_handler(number, interrupt, number)
                    stack.callback(loop.remove_signal_handler, number)
            yield interrupted

    async def _ready(self) -> SessionDetail:
        if not (detail := await self.detail()):
            model, by = self.model or (None, "flag")
            new = NewSession(self.workspace, model, self.private, self._sandbox, by)
            detail = await self.client.post(SessionDetail, "sessions", body=new)
            self.session = detail.id
        return detail

    async def _post(self, what: str, body: object = None) -> None:
        assert self.session is not None
        await self.client.request("POST", "sessions", self.session, what, body=body)


@asynccontextmanager
async def open_chat(options: Options, screen: Screen, may_ask: bool) -> AsyncIterator[ChatClient]:
    home = Home.locate()
    settings = load_settings(home.config)
    model = model_name(options.model) if options.model else None
    is_new = not (options.session or options.continue_last)
    workspace = None if options.session else chosen_workspace(options.workspace)
    if is_new and may_ask and not model and not settings.default and not options.private:
        from byline.interfaces.cli.conversations import first_run

        await first_run.offer(home, settings)
    ways = {"use_daemon": options.use_daemon, "needs_daemon": options.detach}
    async with connect_to_server(home, calls_models=True, **ways) as link:
        chat = ChatClient(home, link, screen, options)
        chat.workspace = str(workspace)
        if not is_new:
            earlier = await _earlier(options, link, workspace)
            chat.session, chat.workspace = earlier.id, earlier.workspace
            chat.private |= earlier.private
        if model:
            await chat.choose(model, "flag")
        if options.private:
            await chat.go_private()
        yield chat
        if not link.is_daemon and (detail := await chat.detail()) and detail.processes:
            say("Background processes end with this command. `byline serve` would keep them.")


async def _earlier(options: Options, link: ServerLink, workspace: Path | None) -> SessionSummary:
    if options.session:
        earlier = await link.client.get(SessionSummary, "sessions", options.session)
        if options.workspace and str(chosen_workspace(options.workspace)) != earlier.workspace:
            raise UsageError(
                f"Session {earlier.id} belongs to {earlier.workspace}. Leave out --workspace."
            )
        return earlier
    here = await link.client.get(list[SessionSummary], "sessions", workspace=str(workspace))
    if own := [session for session in here if not (session.parent or session.schedule)]:
        return own[-1]
    raise UsageError(f"There is no session to continue in {workspace}. See `byline sessions`.")
