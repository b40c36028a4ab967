"""Calls from Byline's own agent: a `Call` in, `Event`s out, one JSON object to a line."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

import msgspec
from aiohttp import web
from msgspec.structs import replace

from byline.core.config import LOCAL_DEFAULT, Settings
from byline.core.config.listings import LaneListing
from byline.core.conversation import (
    Call,
    Delta,
    Event,
    Failed,
    ModelError,
    Notice,
    Receipt,
    Reply,
    Request,
)
from byline.core.conversation.continuation import KEPT_HEADER, Kept, LastRequests, completed
from byline.core.conversation.events import is_content
from byline.core.errors import BylineError
from byline.llm.providers import Target
from byline.llm.routing import Choice, choose, resolve
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.reasoning import last_lane, without_reasoning
from byline.llm.training_policy import gate
from byline.llm.training_policy.consent import for_agent
from byline.proxy import agent_speech, trainer
from byline.proxy import endpoint as endpoints
from byline.proxy.advice import with_advice
from byline.proxy.attempt import failure_of
from byline.proxy.calls import ModelCall
from byline.proxy.credentials import scrub_failure
from byline.proxy.endpoint import Endpoint
from byline.proxy.outbound import Outbound, translated
from byline.proxy.services import ProxyServices
from byline.store.db.driver import Driver
from byline.store.ledger.experiments import keep_alternative
from byline.store.ledger.writer import Write
from byline.store.sessions.records import lineage, parent_and_privacy
from byline.store.training.consents import consent_of
from byline.store.training.trainer_bindings import TrainerBinding, find_binding

LARGEST_CALL = 64 * 2**20


Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def agent_app(services: ProxyServices) -> web.Application:
    app = web.Application(client_max_size=LARGEST_CALL)
    app.add_routes(web.post(f"/{name}", it) for name, it in agent_routes(services).items())
    return app


def agent_routes(services: ProxyServices) -> dict[str, Handler]:
    last_requests = LastRequests()

    async def handle(request: web.Request) -> web.StreamResponse:
        asked, headers = _read_call(await request.read(), last_requests)
        response = web.StreamResponse(headers={"content-type": "application/jsonl", **headers})
        await response.prepare(request)
        try:
            settings = services.policy.current()
            agent = await services.reading(_Agent, asked, settings, services.reader, response)
            call = ModelCall(services, agent, settings, is_copied=asked.was_sent)
        except BylineError as error:
            await _send(response, Failed(failure_of(error)))
            return response
        try:
            if problem := services.policy.problem:
                await agent.tell(Notice(f"{problem} The earlier settings stay in force."))
            await agent.tell(await asyncio.shield(call.task))
        finally:
            call.scope.abandon()
        return response

    async def warm(request: web.Request) -> web.StreamResponse:
        await (response := web.StreamResponse()).prepare(request)
        tell, local = partial(_send, response), services.local
        try:
            choice = resolve(LOCAL_DEFAULT, settings := services.policy.current())
            if refusal := await services.reading(services.switched_off, choice, services.reader):
                raise BylineError(refusal.message)
            await local.serve(await local.obtain(choice, settings, tell), settings, tell)
        except (BylineError, OSError) as error:
            await tell(Failed(failure_of(error)))
        return response

    async def models(request: web.Request) -> web.StreamResponse:
        try:
            answer = await _listing(services, (await request.text()).lower())
        except (BylineError, OSError) as error:
            raise web.HTTPBadGateway(text=failure_of(error).message) from None
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json")

    return {
        "call": handle,
        "warm": warm,
        "models": models,
        "transcribe": partial(agent_speech.transcribe, services),
        "synthesize": partial(agent_speech.synthesize, services),
        "warm-speech": partial(agent_speech.warm, services),
    }


def _read_call(body: bytes, last_requests: LastRequests) -> tuple[Call, dict[str, str]]:
    """The whole call, and the header that lets the session's next one build on it.

    All that follows, from privacy to the last check, sees the whole call however it came.
    """
    try:
        sent = msgspec.json.decode(body, type=Call)
    except ValueError as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    earlier = last_requests.take(sent.session) if sent.session else None
    size = len(body) + (earlier.size if earlier and sent.base else 0)
    if not (call := completed(sent, earlier)) or size > LARGEST_CALL:
        raise web.HTTPConflict(text="The proxy lacks the earlier request. Send the whole of this.")
    kept = Kept(secrets.token_hex(16), call.request, size)
    is_kept = call.session and last_requests.keep(call.session, kept)
    return call, {KEPT_HEADER: kept.name} if is_kept else {}


async def _listing(services: ProxyServices, lane: str) -> LaneListing:
    settings = services.policy.current()
    choice = resolve(f"{lane}/models", settings)
    if choice.lane.host.listing == "none":
        raise BylineError(f"A lane of kind {choice.lane.kind} does not list its models.")
    if refusal := await services.reading(services.switched_off, choice, services.reader):
        raise BylineError(refusal.message)
    endpoint = await endpoints.remote(choice, services.home, services.logins, None)
    try:
        return await services.lane_models.refresh(lane, endpoint, settings.timeouts.connect)
    except ModelError as error:
        failure = scrub_failure(error.failure, *endpoint.secrets)
        advised = with_advice(failure, choice, settings, f"Asking {lane} for its models")
        raise BylineError(advised.message) from None


def _origin(call: Call, reader: Driver) -> CallOrigin:
    """The store says whether a session is private, so a bug in the agent cannot hide that."""
    if call.purpose in ("check", "probe") and call.session is None:  # Made-up prompts.
        return CallOrigin(purpose=call.purpose)
    parent, private = parent_and_privacy(reader, call.session)
    purpose = "replay" if call.replays else call.purpose
    return CallOrigin(
        call.session, parent, None, private, purpose, position=call.position, copies=call.replays
    )


async def _send(response: web.StreamResponse, event: Event) -> None:
    with suppress(ConnectionError):  # Its handler is cancelled, which ends the call.
        await response.write(msgspec.json.encode(event) + b"\n")


class _Agent:
    """The `Caller` for Byline's own agent. It stores only copies: the transcript has the rest."""

    def __init__(
        self, call: Call, settings: Settings, reader: Driver, response: web.StreamResponse
    ) -> None:
        self.origin = _origin(call, reader)
        self.request = call.request
        self.committed = False
        self._call, self._response = call, response
        self._settings = settings
        self._subjects = for_agent(lineage(reader, call.session))
        self._binding = None if call.replays else find_binding(reader, self._subjects)
        self._consent = consent_of(reader, self._subjects) if self._binding else None

    def choose(self, settings: Settings) -> Choice:
        call, private = self._call, self.origin.first_party_only
        if self._binding:
            return trainer.choose(self._binding, call.model, settings)
        return choose(call.model, call.chosen_by, settings, call.chooser, private)

    def last_issuer(self) -> str | None:
        return last_lane(self.request.messages)

    def announce(self, receipt: str, model: str) -> None:
        pass

    async def build(self, choice: Choice, endpoint: Endpoint, with_reasoning: bool) -> Outbound:
        request, changes = self.restored(endpoint.target, with_reasoning)
        if self._binding:
            outbound = self._for_trainer(request, self._binding, choice, endpoint)
        else:
            outbound = translated(request, endpoint)
        outbound.changes[:0] = changes
        return outbound

    def restored(self, target: Target, with_reasoning: bool) -> tuple[Request, Sequence[str]]:
        request = replace(self.request, from_agent=True)
        if not with_reasoning:
            request = replace(request, messages=tuple(map(without_reasoning, request.messages)))
        return request, self._call.changes

    def _for_trainer(
        self, request: Request, binding: TrainerBinding, choice: Choice, endpoint: Endpoint
    ) -> Outbound:
        if self.origin.first_party_only:
            raise ModelError(
                "forbidden",
                "A private session is never trained on, so it cannot go to a trainer's server. "
                f"Run `byline trainer unset --session {binding.subject.partition(':')[2]}`.",
            )
        is_sealed = any(map(gate.holds_sealed, self.request.messages))
        assert self._consent is not None
        trainer.admit(choice, self._settings, binding, self._consent, is_sealed)
        if (standings := self._call.standings) is None:
            raise ModelError("unavailable", "The session has just been pointed at a trainer.")
        lines = [gate.JudgedMessage(*it) for it in zip(request.messages, standings, strict=True)]
        return trainer.build(request, lines, binding, endpoint, {})

    async def tell(self, event: Event) -> None:
        await _send(self._response, event)

    async def deliver(self, deltas: list[Delta]) -> None:
        for delta in deltas:
            self.committed |= is_content(delta)
            await self.tell(delta)

    def conclude(self, receipt: Receipt, reply: Reply | None) -> tuple[list[str], Sequence[Write]]:
        return [], self.keep_copy(receipt, reply) if reply and receipt.copies else ()

    def keep_copy(self, receipt: Receipt, reply: Reply) -> Sequence[Write]:
        return [lambda driver: keep_alternative(driver, receipt.id, receipt.session, reply)]
