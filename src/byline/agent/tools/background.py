"""Processes that outlive the tool call that started them, such as a development server."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field

from byline.core.errors import BylineError
from byline.sandbox.boundary import Boundary
from byline.sandbox.privacy import FolderLock
from byline.sandbox.process import CommandLimits, Process
from byline.sandbox.tracing import Trace
from byline.sandbox.workspace import Sandbox

Masks = Callable[[], frozenset[object]]

_MOST_RUNNING = 8
_POLL_SECONDS = 0.25
_POLLS_BETWEEN_LOOKS = 8


@dataclass
class BackgroundProcess:
    """A command that `start` began."""

    command: str
    process: Process
    boundary: Boundary
    masks: frozenset[object]  # What its sandbox hides.
    trace: Trace
    watcher: asyncio.Task[None] = field(init=False)
    ended_for: str | None = None
    gave_way: bool = False
    url: str | None = None  # Of its port forward.
    port: int = 0  # That it was started to listen on.


class BackgroundProcesses:
    """A session's background processes, numbered from 1."""

    def __init__(self) -> None:
        self._all: list[BackgroundProcess] = []

    @property
    def alive(self) -> dict[int, BackgroundProcess]:
        return {number: it for number, it in enumerate(self._all, 1) if not it.watcher.done()}

    async def start(
        self,
        command: str,
        sandbox: Sandbox,
        limits: CommandLimits,
        claim: FolderLock,
        masks: Masks,
        traced: AbstractAsyncContextManager[Trace],
    ) -> int:
        """Takes over the claim. Returns the process's number."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(claim.release)
            if len(self.alive) >= _MOST_RUNNING:
                raise BylineError(f"{_MOST_RUNNING} processes are running. Stop one first.")
            hidden = await asyncio.to_thread(masks)
            trace = await stack.enter_async_context(traced)
            process = await stack.enter_async_context(sandbox.background(command, limits))
            self._all.append(
                running := BackgroundProcess(command, process, sandbox.boundary, hidden, trace)
            )
            running.watcher = asyncio.create_task(_watch(running, claim, masks, stack.pop_all()))
            number = len(self._all)
        await asyncio.sleep(0)  # A task that is cancelled before it starts never cleans up.
        return number

    def find(self, number: int) -> BackgroundProcess:
        if not 0 < number <= len(self._all):
            raise BylineError(
                f"There is no process {number}. Processes end when Byline stops, and when a "
                "session goes private."
            )
        return self._all[number - 1]

    async def stop(self, running: BackgroundProcess, reason: str) -> None:
        if running.watcher.cancel():
            running.ended_for = reason
            await asyncio.wait([running.watcher])

    async def stop_writers(self, reason: str) -> None:
        writers = [it for it in self.alive.values() if not it.boundary.is_read_only]
        for running in writers:
            running.ended_for = running.ended_for or reason  # Its watcher then ends it.
        if writers:
            await asyncio.wait([running.watcher for running in writers])

    async def stop_all(self) -> None:
        for running in self._all:
            await self.stop(running, "its session was closed")


async def _watch(
    running: BackgroundProcess, claim: FolderLock, masks: Masks, stack: AsyncExitStack
) -> None:
    async with stack:
        polls = 0
        while running.process.outcome is None and not running.ended_for:
            await running.process.wait(_POLL_SECONDS)
            polls += 1
            must_look = claim.is_wanted or polls % _POLLS_BETWEEN_LOOKS == 0
            if must_look and await asyncio.to_thread(masks) != running.masks:
                running.ended_for = "the private files changed"
            elif claim.is_wanted:
                running.ended_for = "a private session and an ordinary one cannot share a folder"
                running.gave_way = True
