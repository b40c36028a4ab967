"""Recording, around each tool call, what a session changes in its workspace."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from byline.agent.approvals import Approvals, Deed
from byline.core.errors import BylineError, describe
from byline.core.system.tasks import uninterrupted
from byline.sandbox.boundary import Boundary
from byline.sandbox.snapshots import OpenCall, Snapshots, TooLarge
from byline.sandbox.snapshots.calls import TOUCH_SECONDS
from byline.sandbox.snapshots.changes import Certainty


class GoOnWithoutUndo(Deed, frozen=True):
    """Changing a workspace for the rest of a turn, although its snapshot has failed."""

    kind = "without_undo"

    workspace: str
    reason: str

    def subject(self) -> str:
        return self.workspace

    def question(self) -> str:
        return (
            f"The snapshot for undo failed ({self.reason}). Let the agent change files in "
            f"{self.workspace} anyway? The rest of this turn could not be undone."
        )


class UndoRecorder:
    """Tells the snapshots when a session's tools and background processes may be writing."""

    def __init__(
        self,
        folder: Path,
        workspace: Path,
        session: str,
        approvals: Approvals,
        *,
        enter: Callable[[], AbstractAsyncContextManager[Boundary]],
        has_processes: Callable[[], bool],
        warn: Callable[[str], None],
    ) -> None:
        """`enter` gives the boundary within which the workspace may be read."""
        self._folder, self._workspace, self._session = folder, workspace, session
        self._approvals, self._enter = approvals, enter
        self._has_processes, self._warn = has_processes, warn
        self._open: set[OpenCall] = set()
        self._open_ended: dict[asyncio.Task[Any], OpenCall] = {}
        self._background: OpenCall | None = None
        self._toucher: asyncio.Task[None] | None = None
        self._endings: set[asyncio.Task[None]] = set()
        self._beginning = asyncio.Lock()  # So that subagents do not each ask the same question.
        self.begin_turn(0)

    def begin_turn(self, turn: int) -> None:
        self._turn, self._snapshots = turn, Snapshots(self._folder)
        self._is_unprotected = self._was_refused = False

    async def end_turn(self) -> None:
        for task in list(self._open_ended):
            await self._end_open_ended(task)
        self._snapshots = Snapshots(self._folder)  # An idle session need not keep a tree in memory.

    @asynccontextmanager
    async def recording(self, boundary: Boundary) -> AsyncIterator[None]:
        """Around an action that may write. Raises if it must not go ahead."""
        if earlier := self._open_ended.pop(_this_task(), None):
            await self._end(earlier, boundary)
        call = await self._begin(boundary, "sure")
        try:
            yield
        finally:
            if call:
                await self._end(call, boundary)

    async def record_from_now(self) -> None:
        """For an action whose end is not reported. Raises if it must not go ahead.

        It lasts until the caller's next recorded action, or the end of its task or turn. The user
        may edit files in that time, so its changes are only assumed to be the agent's.
        """
        if (task := _this_task()) in self._open_ended:
            return
        async with self._enter() as boundary:
            call = await self._begin(boundary, "assumed")
        if call:
            self._open_ended[task] = call
            task.add_done_callback(self._end_soon)  # A turn that is stopped has no `end_turn`.

    async def close(self) -> None:
        """Call it once the background processes have ended."""
        tasks = [*self._endings, *filter(None, [self._toucher])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for call in self._open:
            call.release()
        self._open, self._open_ended, self._background = set(), {}, None

    async def _begin(self, boundary: Boundary, certainty: Certainty) -> OpenCall | None:
        async with self._beginning:
            if self._is_unprotected:
                return None
            try:
                return await self._open_call(boundary, certainty)
            except TooLarge as error:
                self._warn(f"This turn cannot be undone. {error}")
            except (BylineError, OSError) as error:
                await self._ask_to_go_on(describe(error).rstrip("."))
            self._is_unprotected = True
            return None

    async def _ask_to_go_on(self, reason: str) -> None:
        if not self._was_refused:
            self._warn(f"The snapshot for undo failed: {reason}.")
            deed = GoOnWithoutUndo(str(self._workspace), reason)
            if (await self._approvals.ask_now(deed)).allows:
                return
            self._was_refused = True
        raise BylineError(
            f"This was not done. The snapshot for undo failed ({reason}), and the user has not "
            "allowed changes without one. Tell them so."
        )

    async def _open_call(self, boundary: Boundary, certainty: Certainty) -> OpenCall:
        turn = (self._workspace, self._session, self._turn, boundary.hides, certainty)
        opening = asyncio.create_task(asyncio.to_thread(self._snapshots.begin, *turn))
        try:
            call = await asyncio.shield(opening)
        except asyncio.CancelledError:  # A first snapshot can be slow, so a stop does not wait.
            opening.add_done_callback(_discard)
            raise
        self._open.add(call)
        if not self._toucher or self._toucher.done():
            self._toucher = asyncio.create_task(self._keep_touching())
        return call

    async def _end(self, call: OpenCall, boundary: Boundary) -> None:
        try:
            if self._has_processes() and not self._background:
                with suppress(BylineError, OSError):  # `end` then fails too, and says so.
                    self._background = await self._open_call(boundary, "unsure")
        finally:
            self._open.discard(call)
            end = asyncio.to_thread(self._snapshots.end, self._workspace, call, boundary.hides)
            try:
                await uninterrupted(end)
            except (BylineError, OSError) as error:
                self._warn(f"Undo may not cover all of the last action. {describe(error)}")

    def _end_soon(self, task: asyncio.Task[Any]) -> None:
        if task in self._open_ended:
            self._endings.add(ending := asyncio.create_task(self._end_open_ended(task)))
            ending.add_done_callback(self._endings.discard)

    async def _end_open_ended(self, task: asyncio.Task[Any]) -> None:
        if not (call := self._open_ended.pop(task, None)):
            return
        try:
            with suppress(BylineError, OSError):
                async with self._enter() as boundary:
                    await self._end(call, boundary)
        finally:
            self._release(call)

    async def _keep_touching(self) -> None:
        while self._open:
            await asyncio.sleep(TOUCH_SECONDS)
            for call in self._open:
                call.touch()
            if self._background and not self._has_processes():
                self._release(self._background)
                self._background = None

    def _release(self, call: OpenCall) -> None:
        if call in self._open:
            self._open.remove(call)
            call.release()


def _this_task() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task is not None
    return task


def _discard(opening: asyncio.Task[OpenCall]) -> None:
    if not opening.cancelled() and not opening.exception():
        opening.result().discard()
