"""Stopping what can still write in the background, once a session is in plan mode."""

import asyncio
from contextlib import suppress

from byline.agent.runtime import SessionRuntime
from byline.store import StoreError

_POLL_SECONDS = 0.25


class ModeWatcher:
    """Looks at the store while processes run, since any process may set the mode."""

    is_busy = False

    def __init__(self, runtime: SessionRuntime) -> None:
        self._runtime = runtime
        self._task: asyncio.Task[None] | None = None

    def watch(self) -> None:
        if self._runtime.is_busy and (not self._task or self._task.done()):
            self._task = asyncio.create_task(self._keep_looking())

    async def close(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])

    async def _keep_looking(self) -> None:
        runtime = self._runtime
        while runtime.is_busy:
            with suppress(StoreError):  # It is tried again.
                if await runtime.store.read(runtime.mode.read) == "plan":
                    await runtime.stop_writing()
            await asyncio.sleep(_POLL_SECONDS)
