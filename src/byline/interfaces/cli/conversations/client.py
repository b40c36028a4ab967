"""One conversation, as `run` and `chat` hold it."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from byline.core.config import Home, load_settings
from byline.core.conversation import Receipt
from byline.core.errors import UsageError
from byline.core.mode import Mode
from byline.core.sandbox_kind import SandboxKind
from byline.interfaces.cli.connection import ServerLink, connect_to_server
from byline.interfaces.cli.conversations.frontend import Frontend, TurnControls
from byline.interfaces.cli.conversations.mentions import mentioned_files
from byline.interfaces.cli.paths import chosen_workspace, model_name
from byline.interfaces.cli.terminal.entered import Entered
from byline.interfaces.cli.terminal.output import is_interactive, say
from byline.server import events
from byline.server.api.client import DaemonGone
from byline.server.schemas import (
    Attachment,
    NewMessage,
    NewMode,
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

    model: str | None = None
    workspace: Path | None = None
    sandbox: SandboxKind = "auto"
    continue_last: bool = False
    session: str | None = None
    private: bool = False
    use_daemon: bool = True
    detach: bool = False
    mode: Mode | None = None


class ChatClient:
    """One conversation in the terminal, held through the API."""

    def __init__(self, home: Home, link: ServerLink, options: Options) -> None:
        self.home, self.link, self.client = home, link, link.client
        self.session: str | None = None  # Made when there is first something to say.
        self.workspace = ""
        self.private = options.private
        self.model: tuple[str, Literal["flag", "chat"]] | None = None  # For a new session.
        self.mode: Mode | None = None  # Likewise.
        self.was_interrupted = self.was_told_to_end = False
        self._sandbox = options.sandbox

    @property
    def prompt(self) -> str:
        return "private> " if self.private else "you> "

    async def detail(self) -> SessionDetail | None:
        return (
            await self.client.get(SessionDetail, "sessions", self.session) if self.session else None
        )

    async def receipts(self) -> list[Receipt]:
        if not self.session:
            return []
        return await self.client.get(list[Receipt], "sessions", self.session, "receipts")

    async def stored_events(self) -> list[events.SessionEvent]:
        assert self.session is not None
        async with self.client.events(self.session, 0, attend=False) as stream:
            return await _catch_up(stream)

    async def own_sessions(self) -> list[SessionSummary]:
        """Those that the user began in this workspace, the latest last."""
        here = await self.client.get(list[SessionSummary], "sessions", workspace=self.workspace)
        return [session for session in here if not (session.parent or session.schedule)]

    def switch_to(self, earlier: SessionSummary) -> None:
        self.session, self.workspace, self.private = earlier.id, earlier.workspace, earlier.private
        self.model = self.mode = None

    def mentioned(self, entered: Entered) -> list[Path]:
        files = mentioned_files(entered.typed, Path(self.workspace))
        if files:
            say(f"Attached: {', '.join(path.name for path in files)}")
        return files

    async def set_mode(self, mode: Mode) -> None:
        if self.session:
            await self._post("mode", NewMode(mode))
        self.mode = mode

    async def choose(self, model: str, by: Literal["flag", "chat"]) -> None:
        if self.session:
            await self._post("model", NewModel(model, by))
        self.model = model, by

    async def go_private(self) -> None:
        if self.session:
            await self._post("private")
        self.private = True

    async def send(
        self, task: str | None, attached: Sequence[Path] = (), detached: bool = False
    ) -> Sent:
        """With no task, it goes on with the last one."""
        session = self.session or (await self.ready()).id
        files = tuple(Attachment(os.path.abspath(path)) for path in attached)
        message = NewMessage(task, files, self._sandbox, detached)
        return await self.client.post(Sent, "sessions", session, "messages", body=message)

    async def finished(self) -> TurnResult | None:
        """The latest turn, if it has its answer."""
        if not (detail := await self.detail()) or detail.unfinished or not detail.title:
            return None
        return await self.client.get(TurnResult, "sessions", detail.id, "turn")

    async def take_turn(
        self, frontend: Frontend, task: str | None, attached: Sequence[Path] = ()
    ) -> TurnResult:
        """Shows the turn until it ends. Ctrl-C stops it, and a typed line steers it."""
        is_new = self.session is None
        try:
            return await self._run(frontend, partial(self.send, task, attached))
        except UsageError:
            if is_new and self.session:  # Wrong use leaves nothing behind.
                await self.client.request("DELETE", "sessions", self.session)
                self.session = None
            raise

    async def compact(self, frontend: Frontend) -> TurnResult:
        """The result is the latest turn's, to which the summary's calls are added."""
        return await self._run(frontend, partial(self._post, "compact"))

    async def _run(self, frontend: Frontend, begin: Callable[[], Awaitable[object]]) -> TurnResult:
        with self._catching_signals() as interrupted, frontend.busy(interrupted.set):
            detail = await self.ready()
            async with self.client.events(detail.id, detail.length, is_interactive()) as stream:
                backlog = await _catch_up(stream)
                await begin()
                cancelling = asyncio.create_task(self._cancel_when(interrupted))
                try:
                    await self._follow(frontend, detail.id, backlog, stream, interrupted)
                finally:
                    cancelling.cancel()
            self.was_interrupted = interrupted.is_set()
            return await self.client.get(TurnResult, "sessions", detail.id, "turn")

    async def _follow(
        self,
        frontend: Frontend,
        session: str,
        backlog: list[events.SessionEvent],
        stream: AsyncIterator[events.SessionEvent],
        interrupted: asyncio.Event,
    ) -> None:
        turns = 1

        async def steer(entered: Entered) -> None:
            nonlocal turns
            if (await self.send(entered.text, self.mentioned(entered))).began:
                turns += 1  # The turn had just ended, or it was a summary.
                if interrupted.is_set():
                    await self._post("cancel")

        controls = TurnControls(self.client, steer)
        async with frontend.following(session, controls) as observe:
            for event in backlog:
                observe(event)
            while turns:
                async for event in stream:
                    observe(event)
                    if isinstance(event, events.StatusEvent) and not event.running:
                        break
                await controls.wait()
                turns -= 1

    async def _cancel_when(self, interrupted: asyncio.Event) -> None:
        await interrupted.wait()
        with suppress(DaemonGone):
            await self._post("cancel")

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

    async def ready(self) -> SessionDetail:
        if not (detail := await self.detail()):
            model, by = self.model or (None, "flag")
            new = NewSession(self.workspace, model, self.private, self._sandbox, by, mode=self.mode)
            detail = await self.client.post(SessionDetail, "sessions", body=new)
            self.session = detail.id
            if self.mode and self.mode != detail.mode:  # It was changed meanwhile.
                await self.set_mode(self.mode)
        return detail

    async def _post(self, what: str, body: object = None) -> None:
        assert self.session is not None
        await self.client.request("POST", "sessions", self.session, what, body=body)


async def _catch_up(stream: AsyncIterator[events.SessionEvent]) -> list[events.SessionEvent]:
    backlog = [await anext(stream)]
    while not isinstance(backlog[-1], events.StatusEvent):
        backlog.append(await anext(stream))
    return backlog


@asynccontextmanager
async def open_chat(
    options: Options, may_ask: bool, whole_api: bool = True
) -> AsyncIterator[ChatClient]:
    home = Home.locate()
    settings = load_settings(home.config)
    model = model_name(options.model) if options.model else None
    is_new = not (options.session or options.continue_last)
    workspace = None if options.session else chosen_workspace(options.workspace)
    if is_new and not model and not settings.default and not options.private:
        from byline.interfaces.cli.conversations import first_run

        await first_run.offer(home, settings, may_ask)
    ways = {"use_daemon": options.use_daemon, "needs_daemon": options.detach}
    async with connect_to_server(home, calls_models=True, whole_api=whole_api, **ways) as link:
        chat = ChatClient(home, link, options)
        chat.workspace = str(workspace)
        if not is_new:
            chat.switch_to(await _earlier(options, chat))
        if options.mode:
            await chat.set_mode(options.mode)
        if model:
            await chat.choose(model, "flag")
        if options.private:
            await chat.go_private()
        yield chat
        if not link.is_daemon and (detail := await chat.detail()) and detail.processes:
            say("Background processes end with this command. `byline serve` would keep them.")


async def _earlier(options: Options, chat: ChatClient) -> SessionSummary:
    if options.session:
        earlier = await chat.client.get(SessionSummary, "sessions", options.session)
        if options.workspace and str(chosen_workspace(options.workspace)) != earlier.workspace:
            raise UsageError(
                f"Session {earlier.id} belongs to {earlier.workspace}. Leave out --workspace."
            )
        return earlier
    if own := await chat.own_sessions():
        return own[-1]
    raise UsageError(f"There is no session to continue in {chat.workspace}. See `byline sessions`.")
