"""Recording, around each tool call, what a session changes in its workspace."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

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
        has_processes: Callable[[], bool],
        warn: Callable[[str], None],
    ) -> None:
        self._folder, self._workspace, self._session = folder, workspace, session
        self._approvals = approvals
        self._has_processes, self._warn = has_processes, warn
        self._open: set[OpenCall] = set()
        self._background: OpenCall | None = None
        self._toucher: asyncio.Task[None] | None = None
        self._beginning = asyncio.Lock()  # So that subagents do not each ask the same question.
        self.begin_turn(0)

    def begin_turn(self, turn: int) -> None:
        self._turn, self._snapshots = turn, Snapshots(self._folder)
        self._is_unprotected = self._was_refused = False

    def end_turn(self) -> None:
        self._snapshots = Snapshots(self._folder)  # An idle session need not keep a tree in memory.

    @asynccontextmanager
    async def recording(self, boundary: Boundary) -> AsyncIterator[None]:
        """Around an action that may write. Raises if it must not go ahead."""
        call = await self._begin(boundary)
        try:
            yield
        finally:
            if call:
                await self._end(call, boundary)

    async def close(self) -> None:
        """Call it once the background processes have ended."""
        if self._toucher and self._toucher.cancel():
            await asyncio.wait([self._toucher])
        for call in self._open:
            call.release()
        self._open, self._background = set(), None

    async def _begin(self, boundary: Boundary) -> OpenCall | None:
        async with self._beginning:
            if self._is_unprotected:
                return None
            try:
                return await self._open_call(boundary, "sure")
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


def _discard(opening: asyncio.Task[OpenCall]) -> None:
    if not opening.cancelled() and not opening.exception():
        opening.result().discard()
