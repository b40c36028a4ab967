"""The agent's own desktop. It is one background process, and so is held to the same rules."""

import asyncio
import dataclasses
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING

from msgspec.structs import replace

from byline.agent.entries import Sources
from byline.agent.exposure import programs
from byline.agent.proposals import Proposal, ProposedCommand
from byline.agent.runtime import SessionRuntime
from byline.agent.screens import LiveScreen
from byline.agent.tools.background import BackgroundProcess, BackgroundProcesses
from byline.agent.tools.base import ToolContext
from byline.agent.tools.commands import sources_of
from byline.agent.tools.desktop.provider import DesktopProvider, Intent
from byline.agent.tools.processes import Start, has_called
from byline.agent.tools.tracing import Tracing
from byline.core.errors import BylineError
from byline.sandbox.desktop.base import Desktop, DesktopLost, Window
from byline.sandbox.workspace import check_command

if TYPE_CHECKING:
    from byline.sandbox.desktop.virtual import VirtualDesktop

_EMPTY_SECONDS = 60
_PRIVACY_CHANGED = "the private files changed"
_START_AGAIN = "Its apps have closed, and unsaved work is lost. Open them again with `apps`."
_READ_ONLY = (
    "This desktop began with a read-only workspace. Opening an app that may write starts a new one."
)


@dataclass
class _Running:
    """A desktop that has started."""

    virtual: "VirtualDesktop"
    background: BackgroundProcess
    desktop: Desktop
    screen: LiveScreen
    supervisor: asyncio.Task[None] = field(init=False)
    was_used: bool = True  # Since `supervisor` last looked.

    @property
    def can_write(self) -> bool:
        return not self.background.boundary.is_read_only


class OwnDesktop(DesktopProvider):
    """It starts at first use, and stops once it has had no app for a while."""

    name = "own"
    surface = "desktop"
    prompt = (
        "You have a Linux desktop of your own in the sandbox, for `apps` and `computer`. Use it "
        "only for work that needs a graphical app."
    )

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self._processes = BackgroundProcesses()
        self._running: _Running | None = None
        self._lock = asyncio.Lock()  # Subagents share it.
        self._follows_a_process = False

    @property
    def is_available(self) -> bool:
        backend = self.runtime.backend
        is_confined = sys.platform == "linux" and backend and backend.name == "bubblewrap"
        return bool(is_confined and find_spec("dbus_fast"))

    @property
    def is_busy(self) -> bool:
        return bool(self._processes.alive)

    async def proposal(
        self, intent: Intent, call: Proposal | None, context: ToolContext
    ) -> Proposal | None:
        """A click is as good as a command, to an app that can write."""
        if intent.command:
            return ProposedCommand(intent.command, keeps_running=True)
        can_write = self._running and self._running.can_write and self.is_busy
        return call if intent.is_input and can_write else None

    async def authorize(self, intent: Intent, context: ToolContext) -> None:
        check_command(intent.command)

    @asynccontextmanager
    async def use(self, intent: Intent, context: ToolContext) -> AsyncIterator[Desktop]:
        async with (
            self._lock,
            self._running.screen.acting() if self._running else nullcontext(),
            self.runtime.sandbox(writes=intent.is_input),  # For undo.
        ):
            self._follows_a_process |= has_called(Start, context)
            is_new = await self._make_ready(intent, context)
            running = self._current
            try:
                async with running.screen.acting() if is_new else nullcontext():
                    yield running.desktop
            except DesktopLost as error:
                why = running.background.ended_for
                await self._stop("it failed")
                cause = f"The desktop was stopped, since {why}." if why else str(error)
                raise BylineError(f"{cause} {_START_AGAIN}") from None
            finally:
                running.was_used = True
            if await self._has_wrong_masks(running):
                await self._stop(_PRIVACY_CHANGED)
                raise BylineError(
                    f"The desktop was stopped, since {_PRIVACY_CHANGED}. {_START_AGAIN}"
                )

    async def open(self, command: str, context: ToolContext) -> None:
        await self._current.virtual.open(command, self._current.desktop)

    async def kill(self, window: Window) -> None:
        await self._current.virtual.kill(window, self._current.desktop)

    async def installed(self) -> list[str]:
        return await asyncio.to_thread(self._current.virtual.installed)

    def news(self) -> list[str]:
        return self._current.virtual.log.take()

    async def sources(self, text: str, windows: Sequence[Window]) -> Sources:
        background = self._current.background
        sources = await sources_of(text, background.trace, background.boundary, self.runtime)
        if self._follows_a_process:  # It may have left any file's text where an app can show it.
            sources = programs.through_scratch(sources, background.boundary)
        apps = {f"{it.app[:60] or 'an app'} on the agent's desktop" for it in windows}
        return replace(sources, via="an app on the agent's desktop", apps=tuple(sorted(apps)))

    async def stop_writing(self) -> None:
        await self._processes.stop_writers("the user set plan mode, and it could change files")

    async def close(self) -> None:
        await self._stop("its session was closed")

    @property
    def _current(self) -> _Running:
        if not self._running:
            raise DesktopLost("The desktop has closed.")
        return self._running

    async def _make_ready(self, intent: Intent, context: ToolContext) -> bool:
        """Whether it had to be started."""
        running, may_write = self._running, context.access.may_write
        if running and await self._has_wrong_masks(running):
            await self._processes.stop(running.background, _PRIVACY_CHANGED)
        if running and (running.background.process.outcome or running.background.ended_for):
            why = running.background.ended_for or _cause_of_end(running.background)
            await self._stop(why)
            self.notes.append(f"The last desktop ended, since {why}. {_START_AGAIN}")
        elif running and may_write and not running.can_write:
            if intent.command:
                await self._stop("it was read-only")
                self.notes.append("The read-only desktop was closed, with any apps on it.")
            else:
                self.notes.append(_READ_ONLY)
        elif running and running.can_write and intent.is_input and not may_write:
            raise BylineError("Since this call was allowed, an app that can write has been opened.")
        if self._running:
            return False
        if intent.is_input and not intent.command:
            notes, self.notes = self.notes, []
            raise BylineError(" ".join(notes) or "No app is open. Open one with `apps`.")
        await self._start(context)
        return True

    async def _start(self, context: ToolContext) -> None:
        from byline.agent.desktop.live import DesktopScreen
        from byline.sandbox.desktop.virtual import VirtualDesktop, programs_for

        runtime = self.runtime
        wanted = (runtime.home.cache, runtime.settings.desktop.packages, runtime.tell)
        packages = await asyncio.to_thread(programs_for, *wanted)
        virtual = VirtualDesktop(runtime.scratch.folder / "desktop", packages)
        command = await asyncio.to_thread(virtual.prepare)
        claim, boundary = await runtime.privacy.enter()
        try:
            boundary = await asyncio.to_thread(virtual.mounted_in, boundary)
        except BaseException:
            await claim.release()
            raise
        number = await self._processes.start(
            command,
            runtime.sandbox_within(boundary),
            dataclasses.replace(context.limits, on_output=virtual.log.add),
            claim,
            runtime.privacy.masks,
            runtime.get(Tracing).traced(),
        )
        background = self._processes.find(number)
        try:
            desktop = await virtual.connect(background.process)
        except BaseException:
            await self._processes.stop(background, "it did not start")
            raise
        runtime.screens[self.surface] = screen = DesktopScreen(self.surface, desktop)
        virtual.log.is_muted = lambda: screen.is_taken
        self._running = running = _Running(virtual, background, desktop, screen)
        running.supervisor = asyncio.create_task(self._supervise(running))

    async def _supervise(self, running: _Running) -> None:
        """Until its process ends, or it is idle: while it runs, its session cannot be closed."""
        watcher = running.background.watcher
        while not (await asyncio.wait([watcher], timeout=_EMPTY_SECONDS))[0]:
            was_used, running.was_used = running.was_used, False
            with suppress(DesktopLost):
                is_empty = not was_used and not await running.desktop.windows()
                if is_empty and not running.virtual.log.running and not self._lock.locked():
                    async with self._lock:
                        await self._stop("it was idle")
        await self._disconnect(running)

    async def _stop(self, reason: str) -> None:
        running, self._running = self._running, None
        if not running:
            return
        if running.supervisor is not asyncio.current_task():
            running.supervisor.cancel()
        self.refs.forget()
        await self._processes.stop(running.background, reason)
        await self._disconnect(running)

    async def _disconnect(self, running: _Running) -> None:
        if self.runtime.screens.get(self.surface) is running.screen:
            del self.runtime.screens[self.surface]
        await running.desktop.close()
        if running.screen.is_taken:  # Or a call would wait for a screen that nobody can see.
            await running.screen.hand_back()

    async def _has_wrong_masks(self, running: _Running) -> bool:
        return running.background.masks != await asyncio.to_thread(self.runtime.privacy.masks)


def _cause_of_end(background: BackgroundProcess) -> str:
    outcome = background.process.outcome
    return f"it reached {outcome.stopped_for}" if outcome and outcome.stopped_for else "it crashed"
