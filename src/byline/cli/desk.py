"""One conversation, as `run` and `chat` hold it."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from byline.cli.keyboard import Keyboard
from byline.cli.link import Link, linked
from byline.cli.output import is_interactive, say
from byline.cli.places import chosen_workspace, model_name
from byline.cli.screen import Screen
from byline.config import Home, load_settings
from byline.daemon import events
from byline.daemon.shapes import (
    Attachment,
    Detail,
    NewMessage,
    NewModel,
    NewSession,
    SandboxKind,
    Summary,
    Turn,
)
from byline.errors import UsageError


@dataclass(frozen=True)
class Options:
    model: str | None
    workspace: Path | None
    sandbox: SandboxKind
    continue_last: bool
    session: str | None
    private: bool
    use_daemon: bool
    detach: bool = False


class Desk:
    def __init__(self, home: Home, link: Link, screen: Screen, options: Options) -> None:
        self.home, self.link, self.client, self._screen = home, link, link.client, screen
        self.session: str | None = None  # Made when there is first something to say.
        self.workspace = ""
        self.private = options.private
        self.model: tuple[str, Literal["flag", "chat"]] | None = None  # For a new session.
        self.was_interrupted = False
        self._sandbox = options.sandbox

    async def detail(self) -> Detail | None:
        return await self.client.get(Detail, "sessions", self.session) if self.session else None

    async def choose(self, model: str, by: Literal["flag", "chat"]) -> None:
        if self.session:
            await self._post("model", NewModel(model, by))
        self.model = model, by

    async def go_private(self) -> None:
        if self.session:
            await self._post("private")
        self.private = True

    async def send(self, task: str | None, attached: Sequence[Path] = ()) -> None:
        """With no task, it goes on with the last one."""
        await self._ready()
        files = tuple(Attachment(os.path.abspath(path)) for path in attached)
        await self._post("messages", NewMessage(task, files, self._sandbox))

    async def take_turn(self, task: str | None, attached: Sequence[Path] = ()) -> Turn:
        """Shows the turn until it ends. Ctrl-C stops it, and a typed line steers it."""
        is_new, detail = self.session is None, await self._ready()
        self._screen.session, self.was_interrupted = detail.id, False
        async with self.client.events(detail.id, detail.length, is_interactive()) as stream:
            backlog = [await anext(stream)]
            while not isinstance(backlog[-1], events.Status):
                backlog.append(await anext(stream))
            try:
                await self.send(task, attached)
            except UsageError:
                if is_new:  # Wrong use leaves nothing behind.
                    await self.client.request("DELETE", "sessions", detail.id)
                    self.session = None
                raise
            async with self._listening() as keyboard:
                for event in backlog:
                    self._show(event, keyboard)
                async for event in stream:
                    self._show(event, keyboard)
                    if isinstance(event, events.Status) and not event.running:
                        break
        return await self.client.get(Turn, "sessions", detail.id, "turn")

    def _show(self, event: events.Event, keyboard: Keyboard) -> None:
        self._screen.observe(event)
        keyboard.observe(event)

    @asynccontextmanager
    async def _listening(self) -> AsyncIterator[Keyboard]:
        def interrupt() -> None:
            self.was_interrupted = True
            keyboard.later(self._post("cancel"))

        loop = asyncio.get_running_loop()
        async with Keyboard(self.client, self._screen, self.send) as keyboard:
            loop.add_signal_handler(signal.SIGINT, interrupt)
            try:
                yield keyboard
            finally:
                loop.remove_signal_handler(signal.SIGINT)
                self._screen.settle()

    async def _ready(self) -> Detail:
        if not (detail := await self.detail()):
            model, by = self.model or (None, "flag")
            new = NewSession(self.workspace, model, self.private, self._sandbox, by)
            detail = await self.client.post(Detail, "sessions", body=new)
            self.session = detail.id
        return detail

    async def _post(self, what: str, body: object = None) -> None:
        assert self.session is not None
        await self.client.request("POST", "sessions", self.session, what, body=body)


@asynccontextmanager
async def open_desk(options: Options, screen: Screen, may_ask: bool) -> AsyncIterator[Desk]:
    home = Home.locate()
    settings = load_settings(home.config)
    model = model_name(options.model) if options.model else None
    is_new = not (options.session or options.continue_last)
    workspace = None if options.session else chosen_workspace(options.workspace)
    if is_new and may_ask and not model and not settings.default and not options.private:
        from byline.cli import first_run

        await first_run.offer(home, settings)
    ways = {"use_daemon": options.use_daemon, "needs_daemon": options.detach}
    async with linked(home, calls_models=True, **ways) as link:
        desk = Desk(home, link, screen, options)
        desk.workspace = str(workspace)
        if not is_new:
            earlier = await _earlier(options, link, workspace)
            desk.session, desk.workspace = earlier.id, earlier.workspace
            desk.private |= earlier.private
        if model:
            await desk.choose(model, "flag")
        if options.private:
            await desk.go_private()
        yield desk
        if not link.is_daemon and (detail := await desk.detail()) and detail.processes:
            say("Background processes end with this command. `byline serve` would keep them.")


async def _earlier(options: Options, link: Link, workspace: Path | None) -> Summary:
    if options.session:
        earlier = await link.client.get(Summary, "sessions", options.session)
        if options.workspace and str(chosen_workspace(options.workspace)) != earlier.workspace:
            raise UsageError(
                f"Session {earlier.id} belongs to {earlier.workspace}. Leave out --workspace."
            )
        return earlier
    here = await link.client.get(list[Summary], "sessions", workspace=str(workspace))
    if own := [session for session in here if not session.parent]:
        return own[-1]
    raise UsageError(f"There is no session to continue in {workspace}. See `byline sessions`.")
