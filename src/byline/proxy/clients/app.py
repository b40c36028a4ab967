"""The HTTP routes for outside clients."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import msgspec
from aiohttp import web
from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.config.keys import is_usable
from byline.core.conversation import Failed, Failure, Finished, ModelError
from byline.core.errors import BylineError
from byline.llm.compat import CLIENT_DIALECTS, ClientDialect
from byline.llm.compat.request_builder import needs_state
from byline.llm.providers.endings import PARTIAL_TEXT
from byline.llm.providers.wire import Json, text
from byline.llm.routing.client_names import choose_for_client, models_for_client
from byline.llm.routing.permits import CallOrigin, forbidden
from byline.llm.routing.size import estimate
from byline.proxy.agent_calls import LARGEST_CALL, Handler, agent_routes
from byline.proxy.attempt import failure_of
from byline.proxy.calls import ModelCall
from byline.proxy.clients.admission import admit, authenticate
from byline.proxy.clients.client import ClientCall
from byline.proxy.clients.counting import TokenCountCall
from byline.proxy.clients.feedback import feedback
from byline.proxy.clients.response import ClientResponse
from byline.proxy.health import StoreHealth
from byline.proxy.logs import report
from byline.proxy.services import ProxyServices

KEEP_ALIVE_SECONDS = 10.0
_CALLS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}
_AUDIO = ("/v1/audio/transcriptions", "/v1/audio/speech")
_LOOPBACK = ("127.0.0.1", "localhost")
_STOPPING = Failed(Failure("unavailable", "The proxy is stopping.", 503))


Exposition = Callable[[], Awaitable[bytes]]


def client_app(
    services: ProxyServices, health: StoreHealth, metrics: Exposition
) -> web.Application:
    routes, app = _Routes(services, health, metrics), web.Application(client_max_size=LARGEST_CALL)
    handlers: list[tuple[str, str, Handler]] = [
        *(
            ("POST", path, partial(routes.call, CLIENT_DIALECTS[dialect]))
            for path, dialect in _CALLS.items()
        ),
        ("POST", "/v1/messages/count_tokens", routes.count),
        *(("POST", path, routes.audio) for path in _AUDIO),
        ("POST", "/v1/feedback", partial(feedback, services)),
        *(
            ("POST", f"/v1/agent/{name}", partial(routes.for_agent, handler))
            for name, handler in agent_routes(services).items()
        ),
        ("GET", "/v1/models", routes.models),
        ("GET", "/v1/models/{model:.+}", routes.models),
        ("GET", "/healthz", routes.health),
        ("HEAD", "/healthz", routes.health),
        ("GET", "/metrics", routes.metrics),
        ("*", "/{path:.*}", _nothing_here),
    ]
    for method, path, handler in handlers:
        app.router.add_route(method, path, partial(_in_the_clients_dialect, handler))
    return app


class _Routes:
    def __init__(self, services: ProxyServices, health: StoreHealth, metrics: Exposition) -> None:
        self._services, self._health, self._metrics = services, health, metrics

    async def call(self, dialect: ClientDialect, request: web.Request) -> web.StreamResponse:
        admitted = await admit(dialect, request, self._services.reading, self._services.prefixes)
        response, settings = ClientResponse(request), self._services.policy.current()
        client = await self._services.reading(
            ClientCall, self._services, settings, admitted, response
        )
        with suppress(ConnectionError):
            outcome = await self._run(client, settings, response, client.request.stream)
            if isinstance(outcome, Failed):
                failure = _for_client(outcome.failure, client.relayed)
                if response.stream is None:
                    return response.error(dialect, failure)
                await response.end(client.delivery.fail(failure))
            elif client.request.stream:
                await response.end(client.delivery.finish(outcome.reply))
            else:
                return response.whole(client.delivery.finish(outcome.reply))
        return web.Response() if response.stream is None else response.stream

    async def for_agent(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        if not (await authenticate(request.headers, self._services.reading)).agent:
            raise ModelError("forbidden", "That needs a token that was made with --agent.")
        if self._services.draining.is_set():
            raise ModelError("unavailable", _STOPPING.failure.message, 503)
        return await handler(request)

    async def audio(self, request: web.Request) -> web.StreamResponse:
        from byline.proxy.clients import audio  # It imports numpy.

        handler = audio.speech if request.path.endswith("speech") else audio.transcriptions
        return await handler(self._services, request)

    async def count(self, request: web.Request) -> web.StreamResponse:
        admitted = await admit(
            CLIENT_DIALECTS["messages"], request, self._services.reading, self._services.prefixes
        )
        response, settings = ClientResponse(request), self._services.policy.current()
        counter = await self._services.reading(
            TokenCountCall, self._services, settings, admitted, response
        )
        if not (await counter.pick(settings)).lane.host.counts_tokens:
            response.headers["x-byline-estimate"] = "true"
            return response.whole(msgspec.json.encode({"input_tokens": estimate(counter.request)}))
        outcome = await self._run(counter, settings, response, streams=False)
        if isinstance(outcome, Failed):
            return response.error(admitted.dialect, _for_client(outcome.failure, counter.relayed))
        return response.whole(msgspec.json.encode(counter.reader.body))

    async def models(self, request: web.Request) -> web.StreamResponse:
        token = await authenticate(request.headers, self._services.reading)
        settings = self._services.policy.current()
        usable = partial(is_usable, self._services.home, settings, token.first_party)
        if wanted := request.match_info.get("model"):
            return web.json_response(
                _model(wanted, choose_for_client(wanted, settings, usable).lane_name)
            )
        origin = CallOrigin(token=token.name, first_party_only=token.first_party)
        models = [
            _model(name, choice.lane_name)
            for name, choice in models_for_client(settings, usable)
            if choice.route or not forbidden(choice, origin, settings)
        ]
        ids = [model["id"] for model in models] or [None]
        return web.json_response(
            {
                "object": "list",
                "data": models,
                "has_more": False,
                "first_id": ids[0],
                "last_id": ids[-1],
            }
        )

    async def health(self, _: web.Request) -> web.StreamResponse:
        policy = self._services.policy
        version = policy.current().version
        status = await self._health.status()
        if status != "ok":  # So that a load balancer turns to a replica that can record calls.
            return web.json_response({"status": status, "policy": version}, status=503)
        return web.json_response(
            {"status": "ok", "policy": version, "settings_rejected": bool(policy.problem)}
        )

    async def metrics(self, request: web.Request) -> web.StreamResponse:
        # Under any other name it may be a web page, whose own name has been pointed at this port.
        if request.host.partition(":")[0] not in _LOOPBACK:
            await authenticate(request.headers, self._services.reading)
        self._services.policy.current()
        headers = {"content-type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=await self._metrics(), headers=headers)

    async def _run(
        self, client: ClientCall, settings: Settings, response: ClientResponse, streams: bool
    ) -> Finished | Failed:
        if self._services.draining.is_set():  # It came on a connection that was already open.
            return _STOPPING
        call = ModelCall(self._services, client, settings)
        try:
            while streams and not call.task.done():
                if (wait := response.last_write + KEEP_ALIVE_SECONDS - time.monotonic()) > 0:
                    await asyncio.wait([call.task], timeout=wait)
                else:
                    await response.write(client.delivery.keep_alive())
            outcome = await asyncio.shield(call.task)
        except BaseException:
            call.scope.abandon()
            raise
        if isinstance(outcome, Failed):
            if call.scope.abandoned:  # The client is still here, so a shutdown did that.
                return _STOPPING
            if receipt := outcome.receipt:
                client.announce(receipt.id, receipt.model)
            else:
                report("turned_away", token=client.origin.token, problem=outcome.failure.message)
        elif verdict := outcome.receipt.verdict:  # Too late for a stream, whose headers have left.
            response.headers["x-byline-verdict"] = verdict
        return outcome


async def _in_the_clients_dialect(handler: Handler, request: web.Request) -> web.StreamResponse:
    try:
        return await handler(request)
    except BylineError as error:
        failure = failure_of(error)
        report(
            "turned_away", path=request.raw_path.partition("?")[0][:100], problem=failure.message
        )
        return ClientResponse(request).refuse(failure)


async def _nothing_here(request: web.Request) -> web.StreamResponse:
    if request.headers.get("upgrade"):  # Codex goes on over HTTP at once after this status alone.
        raise ModelError("bad_request", "Byline does not speak WebSocket. Use POST.", 426)
    if request.path == "/v1/responses/compact":
        raise needs_state("remote compaction", advice="")
    if request.path.startswith("/v1/responses/"):
        raise needs_state("stored responses", advice="")
    if request.path in (*_CALLS, *_AUDIO, "/v1/feedback"):
        raise ModelError("bad_request", f"{request.path} takes POST.", 405)
    raise ModelError(
        "not_found",
        f"Byline has no such route. Models are called at {', '.join(_CALLS)}.",
        detail={"code": "unknown_url"},
    )


def _for_client(failure: Failure, same_dialect: bool) -> Failure:
    """A client of the provider's dialect gets the provider's own words, which it may match on."""
    if failure.kind == "unsupported" or PARTIAL_TEXT in failure.detail:  # Byline's own details.
        return failure
    if not same_dialect:
        return replace(failure, detail={})
    # An error about the lane's key keeps its explanation, or it would seem to be about the token.
    own_words = failure.kind != "auth" and text(failure.detail.get("message"))
    return replace(failure, message=own_words or failure.message)


def _model(name: str, lane: str) -> Json:
    """In a form that both OpenAI's and Anthropic's clients read."""
    return {
        "id": name,
        "object": "model",
        "type": "model",
        "display_name": name,
        "owned_by": lane,
        "created": 0,
        "created_at": "1970-01-01T00:00:00Z",
    }
