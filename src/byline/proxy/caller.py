"""What a call needs from whoever made it: Byline's own agent, an outside client or a shadow."""

from collections.abc import Awaitable, Sequence
from typing import Protocol, runtime_checkable

from byline.core.config import Settings
from byline.core.conversation import Delta, Notice, Opened, Progress, Receipt, Reply, Request
from byline.llm.providers import Target
from byline.llm.routing import Choice
from byline.llm.routing.permits import CallOrigin
from byline.proxy.endpoint import Endpoint
from byline.proxy.outbound import Outbound
from byline.store.ledger.writer import Write


class Caller(Protocol):
    """Whoever made a call: it supplies the request and takes the reply."""

    @property
    def origin(self) -> CallOrigin: ...

    @property
    def request(self) -> Request: ...

    def choose(self, settings: Settings) -> Choice: ...

    def last_issuer(self) -> str | None:
        """The model, or just the lane, that issued the latest reasoning in the history."""

    def announce(self, receipt: str, model: str) -> None:
        """An attempt is beginning, which may be some time before its receipt is opened."""

    async def build(self, choice: Choice, endpoint: Endpoint, with_reasoning: bool) -> Outbound:
        """Called afresh for each attempt."""

    async def tell(self, event: Opened | Notice | Progress) -> None: ...

    def deliver(self, deltas: list[Delta]) -> Awaitable[None]:
        """Called for each chunk that arrives, even one without deltas."""

    @property
    def committed(self) -> bool:
        """Whether it has been given some of a reply, so that there can be no other attempt."""

    def conclude(self, receipt: Receipt, reply: Reply | None) -> tuple[list[str], Sequence[Write]]:
        """More changes for the receipt, and what to store in the transaction that closes it."""


@runtime_checkable
class CopyableCaller(Caller, Protocol):
    """A caller whose calls shadows can copy. Neither method touches the call itself."""

    def restored(self, target: Target, with_reasoning: bool) -> tuple[Request, Sequence[str]]:
        """The request as it would be handed off to `target`, and the changes made so far."""

    def keep_copy(self, receipt: Receipt, reply: Reply) -> Sequence[Write]: ...
