"""A copy of a call, for a model whose reply is only recorded."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.conversation import Delta, ModelError, Notice, Opened, Progress, Receipt, Reply
from byline.llm.routing import Choice
from byline.proxy.caller import CopyableCaller
from byline.proxy.endpoint import Endpoint
from byline.proxy.outbound import Outbound, translated
from byline.store.ledger.writer import Write

MOST_AT_ONCE = 64  # Or a slow shadow would gather calls without end, since nobody waits for it.


class Shadow:
    """The `Caller` for a copy of a call, whose reply is recorded and never delivered."""

    committed = False

    def __init__(self, real: CopyableCaller, choice: Choice, copies: str, has_room: bool) -> None:
        self.origin = replace(real.origin, purpose="shadow", copies=copies)
        self.request = real.request
        self._real, self._choice, self._has_room = real, choice, has_room

    def choose(self, settings: Settings) -> Choice:
        return self._choice

    def last_issuer(self) -> str | None:
        return None

    def announce(self, receipt: str, model: str) -> None:
        pass

    async def build(self, choice: Choice, endpoint: Endpoint, with_reasoning: bool) -> Outbound:
        if not self._has_room:
            raise ModelError("throttled", f"{MOST_AT_ONCE} shadow calls are under way already.")

        def build() -> Outbound:
            request, changes = self._real.restored(endpoint.target, with_reasoning)
            outbound = translated(request, endpoint)
            outbound.changes[:0] = changes
            return outbound

        return await asyncio.to_thread(build)  # The real call's stream goes first.

    async def tell(self, event: Opened | Notice | Progress) -> None:
        pass

    async def deliver(self, deltas: list[Delta]) -> None:
        pass

    def conclude(self, receipt: Receipt, reply: Reply | None) -> tuple[list[str], Sequence[Write]]:
        return [], self._real.keep_copy(receipt, reply) if reply else ()
