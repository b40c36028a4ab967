"""Messages' count_tokens: asking the provider for its own count."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.conversation import Delta, Message, Receipt, Reply, Usage
from byline.llm.providers import CODECS, ReplyReader
from byline.llm.routing import Choice
from byline.proxy.calls import plan_for
from byline.proxy.clients.client import ClientCall
from byline.proxy.endpoint import Endpoint
from byline.proxy.outbound import Outbound
from byline.store.ledger.writer import Write

_COUNT = dataclasses.replace(
    CODECS["messages"],
    decode_reply=lambda *_: Reply(Message("assistant", ()), "end", Usage(), None),
    decode_usage=lambda _: Usage(),
)


class TokenCountCall(ClientCall):
    """A request to count tokens. The provider sees the conversation, so it gets a receipt."""

    _choice: Choice

    async def pick(self, settings: Settings) -> Choice:
        """Of a route, the model that would answer. The others may not count, or not alike."""
        self._choice = super().choose(settings)
        if self._choice.route:
            planned = await plan_for(self._services, self, self._choice, settings)
            self._choice = replace(planned.order[0].choice, trial=None)  # It gives no answer.
        return self._choice

    def choose(self, settings: Settings) -> Choice:
        return self._choice

    async def build(self, choice: Choice, endpoint: Endpoint, with_reasoning: bool) -> Outbound:
        outbound = await super().build(choice, endpoint, with_reasoning)
        outbound.path += "/count_tokens"
        outbound.reader = self.reader = ReplyReader(_COUNT, endpoint.target.issuer)
        outbound.changes.append("asked for a count of tokens, and no answer")
        outbound.max_output = 1
        return outbound

    async def deliver(self, deltas: list[Delta]) -> None:
        pass

    def conclude(self, receipt: Receipt, reply: Reply | None) -> tuple[list[str], Sequence[Write]]:
        return super().conclude(receipt, None)
