"""Tracing the programs that a session's tools run."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from byline.agent.entries import Sources
from byline.agent.exposure import programs
from byline.agent.runtime import SessionRuntime
from byline.sandbox.boundary import Boundary, PathSet
from byline.sandbox.tracing import Trace, Watcher


class Tracing:
    """A session's share of the watcher of its workspace."""

    is_busy = False

    def __init__(self, runtime: SessionRuntime) -> None:
        self._watcher = Watcher.acquire(runtime.workspace, runtime.privacy.boundary.hides)

    @asynccontextmanager
    async def traced(self) -> AsyncIterator[Trace]:
        trace = await self._watcher.begin()
        try:
            yield trace
        finally:
            self._watcher.end(trace)

    async def sources(
        self, text: str, trace: Trace | None, boundary: Boundary, others: Iterable[Path], via: str
    ) -> Sources:
        """Of a program's output so far."""
        self._watcher.drain()
        so_far = trace and trace.copy()
        return await asyncio.to_thread(programs.sources_of, text, so_far, boundary, others, via)

    async def close(self) -> None:
        self._watcher.release()


async def with_scratch_sources(sources: Sources, session: str, runtime: SessionRuntime) -> Sources:
    """Subagents share a home and /tmp, through which one can be shown what another opened.

    An agent's own copies need nothing more: its transcript names the files that it opened, and
    a subagent's task and answer carry that to and from the parent.
    """
    scratch = runtime.scratch
    may_have_read = sources.via or any(map(PathSet([scratch.folder]), sources.files))
    if session == runtime.session or not may_have_read:
        return sources
    if not await asyncio.to_thread(scratch.is_used):
        return sources
    async with runtime.privacy.entered(writes=False) as boundary:
        return programs.through_scratch(sources, boundary)
