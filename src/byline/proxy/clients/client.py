"""One call of an outside client: restoring its history's reasoning, and storing its reply's."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from functools import lru_cache, partial
from urllib.parse import quote

from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.config.keys import is_usable
from byline.core.conversation import Delta, Notice, Opened, Progress, Receipt, Reply, Request
from byline.llm.compat.delivery import Delivery
from byline.llm.compat.protocol import new_handle
from byline.llm.providers import Target
from byline.llm.routing import Choice
from byline.llm.routing.client_names import choose_for_client
from byline.llm.routing.reasoning import compactions, digest, digests
from byline.llm.routing.reasoning_lookup import KnownReasoning, as_given, keep
from byline.llm.routing.relay import RelayedRequest, can_relay, check_translatable, restored
from byline.llm.routing.tools import MERGED, by_sent_name, schema_mismatches
from byline.proxy import trainer
from byline.proxy.clients.admission import AdmittedRequest, origin_of
from byline.proxy.clients.response import ClientResponse
from byline.proxy.clients.training_log import TrainingLog, holds_sealed
from byline.proxy.credentials import scrub
from byline.proxy.endpoint import Endpoint
from byline.proxy.outbound import Outbound, prepared, streams, translated
from byline.proxy.services import ProxyServices
from byline.store.ledger import reasoning_store
from byline.store.ledger.captures import capture
from byline.store.ledger.writer import Write

# The starts of the provider's headers that a client of the same dialect is shown.
_SHOWN_HEADERS = ("anthropic-ratelimit-", "x-ratelimit-", "x-codex-", "request-id", "x-request-id")


class ClientCall:
    """The `Caller` for an outside client."""

    # Of the latest attempt:
    _outbound: Outbound
    _endpoint: Endpoint
    _rejected: KnownReasoning | None

    def __init__(
        self,
        services: ProxyServices,
        settings: Settings,
        admitted: AdmittedRequest,
        response: ClientResponse,
    ) -> None:
        inbound, token, clues = admitted.inbound, admitted.token, admitted.clues
        self.origin = origin_of(admitted.headers, token)
        self.request = inbound.request
        self.delivery = Delivery(admitted.dialect, inbound, new_handle())
        self.relayed = False
        self._services, self._settings = services, settings
        self._admitted, self._response = admitted, response
        self._training_log = TrainingLog(
            services.reader, settings, token.hash, self.origin, self.request
        )
        held = [*clues.reasoning, *clues.compactions]
        self._recalled = reasoning_store.recall(
            services.reader, token.hash, settings.proxy.keep_days, clues.turns, held
        )

    @property
    def committed(self) -> bool:
        return self.delivery.committed

    def choose(self, settings: Settings) -> Choice:
        if binding := self._training_log.binding:
            return trainer.choose(binding, self._admitted.inbound.model, settings)
        usable = partial(is_usable, self._services.home, settings, self.origin.first_party_only)
        return choose_for_client(self._admitted.inbound.model, settings, usable)

    def last_issuer(self) -> str | None:
        return self._recalled.last_issuer(self.request)

    def announce(self, receipt: str, model: str) -> None:
        self._response.headers = {
            "x-byline-receipt": receipt,
            "x-byline-model": _in_header(model),
        }

    async def build(self, choice: Choice, endpoint: Endpoint, with_reasoning: bool) -> Outbound:
        self._endpoint, self._headers_shown = endpoint, False
        self._rejected = None if with_reasoning else self._rejected_by(endpoint.target.issuer)
        if self._training_log.binding:
            outbound = await self._services.reading(self._for_trainer, choice, endpoint)
        elif self._admitted.is_large:
            outbound = await asyncio.to_thread(self._build, endpoint, with_reasoning)
        else:
            outbound = self._build(endpoint, with_reasoning)
        self._outbound = outbound
        tools = None if self.relayed else by_sent_name(self.request)
        self.delivery.expect(outbound.reader, endpoint.target.upstream, tools)
        return outbound

    def _build(self, endpoint: Endpoint, with_reasoning: bool) -> Outbound:
        admitted, target = self._admitted, endpoint.target
        dialect, inbound = admitted.dialect, admitted.inbound
        self.relayed = not endpoint.embedded and can_relay(dialect, inbound, target)
        if not self.relayed:
            request, changes = self.restored(target, with_reasoning)
            outbound = translated(request, endpoint)
            outbound.changes[:0] = changes
            return outbound
        known = self._known(target.issuer, with_reasoning)
        relayed = RelayedRequest(dialect, inbound, known, target, streams(self.request, endpoint))
        request = replace(self.request, cache_key=self._cache_key)
        outbound = prepared(
            relayed.body, endpoint, relayed.changes, request, relayed.has_reasoning, relayed.chunks
        )
        outbound.headers |= _starting(admitted.headers, target.kind.client_headers)
        return outbound

    def restored(self, target: Target, with_reasoning: bool) -> tuple[Request, Sequence[str]]:
        known = self._known(target.issuer, with_reasoning)
        request, changes = restored(self._admitted.inbound, known, target)
        return replace(request, cache_key=self._cache_key), changes

    def _for_trainer(self, choice: Choice, endpoint: Endpoint) -> Outbound:
        training_log, dialect, inbound = (
            self._training_log,
            self._admitted.dialect,
            self._admitted.inbound,
        )
        assert training_log.binding is not None
        is_sealed = holds_sealed(self.request, self._recalled)
        trainer.admit(choice, self._settings, training_log.binding, training_log.consent, is_sealed)
        sampling = {it: inbound.body[it] for it in trainer.SAMPLING if it in inbound.body}
        wants_scores = [it for it in ("logprobs", "top_logprobs") if inbound.body.get(it)]
        if taken := {*sampling, *wants_scores}:
            inbound = dialect.decode_request(
                {k: v for k, v in inbound.body.items() if k not in taken}
            )
        check_translatable(inbound)
        request, lines = training_log.for_trainer(inbound.request)
        outbound = trainer.build(request, lines, training_log.binding, endpoint, sampling)
        outbound.changes[:0] = inbound.changes
        if wants_scores:
            outbound.changes.append(
                "recorded the log-probabilities, and left them out of the reply"
            )
        return outbound

    @property
    def _cache_key(self) -> str | None:
        session = self.origin.session and digest([self._admitted.token.hash, self.origin.session])
        return self.request.cache_key or session

    def _rejected_by(self, issuer: str) -> KnownReasoning:
        known = self._recalled.known_to(issuer)
        return KnownReasoning(
            known.kept, known.issued_digests.difference(self._admitted.clues.compactions)
        )

    def _known(self, issuer: str, with_reasoning: bool) -> KnownReasoning:
        known, history = self._recalled.known_to(issuer), self._admitted.clues.compactions
        if with_reasoning:
            return known
        others = {place: kept for place, kept in known.kept.items() if kept.issuer != issuer}
        return KnownReasoning(others, known.issued_digests.intersection(history), rejected=True)

    async def tell(self, event: Opened | Notice | Progress) -> None:
        if isinstance(event, Opened):  # Only now is it known which model local/default is.
            self.announce(event.receipt.id, event.receipt.model)

    def deliver(self, deltas: list[Delta]) -> Awaitable[None]:
        if self.relayed and not self._headers_shown:
            self._headers_shown = True
            shown = _starting(self._outbound.reply_headers, _SHOWN_HEADERS)
            secrets = self._endpoint.secrets
            self._response.headers |= {k: scrub(v, *secrets) for k, v in shown.items()}
        return self._response.write(self.delivery.feed(deltas))

    def conclude(self, receipt: Receipt, reply: Reply | None) -> tuple[list[str], Sequence[Write]]:
        admitted, issuer = self._admitted, self._endpoint.target.issuer
        writes = self._capture(receipt, reply)
        if reply is None:
            return [], writes
        ids, changes = self.delivery.conclude(reply)
        given = as_given(reply.message, ids)
        writes += self._training_log.record(receipt, given, reply.stop)
        if self._rejected:
            writes.append(partial(reasoning_store.forget, issuer=issuer, known=self._rejected))
        if kept := keep(given, self.delivery.handle, receipt.model, issuer):
            writes.append(
                partial(
                    reasoning_store.keep,
                    token=admitted.token.hash,
                    clues=admitted.clues.for_turn(given),
                    kept=kept,
                )
            )
            if self.delivery.passed_through:
                writes.append(
                    partial(
                        reasoning_store.seal,
                        issuer=issuer,
                        digests=digests(given) + compactions(given),
                    )
                )
        if any(change.startswith(MERGED) for change in receipt.changes):
            changes += schema_mismatches(self.request, reply.message)
        return changes, writes

    def keep_copy(self, receipt: Receipt, reply: Reply) -> Sequence[Write]:
        recorded = self._training_log.record(receipt, reply.message, reply.stop)
        return [*self._capture(receipt, reply), *recorded]

    def _capture(self, receipt: Receipt, reply: Reply | None) -> list[Write]:
        if not self._settings.proxy.capture:
            return []
        return [lambda driver: capture(driver, receipt.id, self._admitted.inbound.body, reply)]


@lru_cache(maxsize=256)
def _in_header(model: str) -> str:
    return quote(model, safe="/:@+")


def _starting(headers: Mapping[str, str], starts: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for name, value in headers.items() if starts else ():
        if name.lower().startswith(starts) and value.isascii() and value.isprintable():
            found.setdefault(name.lower(), []).append(value)
    return {name: ",".join(values) for name, values in found.items()}
