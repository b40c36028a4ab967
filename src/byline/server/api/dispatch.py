"""Serving the route table: from HTTP to a route's arguments, and from its result to HTTP."""

import logging
from collections.abc import Iterable
from functools import partial

import msgspec
from aiohttp import web

from byline.core.errors import BylineError, UsageError, describe
from byline.server.api.errors import code_of, failure
from byline.server.api.idempotency import REPLAYED_HEADER
from byline.server.api.request import ApiRequest, Handler
from byline.server.api.routes import SUBJECTS, routes_of
from byline.server.api.table import ApiRoute, JsonReply, Query
from byline.server.sessions.manager import SessionManager

LARGEST_BODY = 64 * 2**20

log = logging.getLogger(__name__)


def web_routes(
    manager: SessionManager, for_owner: bool, subjects: Iterable[str] = SUBJECTS
) -> list[web.RouteDef]:
    """`for_owner` is for the socket that only this user's own commands can reach."""
    served = [
        web.route(route.method, f"/api{route.path}", _handler(route, manager, for_owner))
        for route in routes_of(subjects)
        if for_owner or not route.internal
    ]
    return [
        *served,
        web.get("/api/openapi.json", _describe_api),
        web.route("*", "/api/{path:.*}", _nothing_here),
    ]


def _handler(route: ApiRoute, manager: SessionManager, for_owner: bool) -> Handler:
    async def handle(http: web.Request) -> web.StreamResponse:
        try:
            return await _serve(route, ApiRequest(http, manager, for_owner))
        except web.HTTPRequestEntityTooLarge:
            return failure("too_large", f"The body is over {LARGEST_BODY >> 20} MB.")
        except (BylineError, OSError) as error:
            return failure(code_of(error), describe(error))
        except Exception as error:
            if http.writer.output_size:  # A stream has begun, so aiohttp can only cut it.
                raise
            log.exception("%s %s met a fault", route.method, route.path)
            name = type(error).__name__
            return failure("internal_error", f"Byline met a {name}, which is a fault of its own.")

    return handle


async def _serve(route: ApiRoute, request: ApiRequest) -> web.StreamResponse:
    query, data = _query(request.http, route.query or Query), await request.http.read()
    arguments: dict[str, object] = {"query": query} if route.query else {}
    if route.body:
        arguments["body"] = _body(data, route.body)
    act = partial(route.function, request, **arguments)
    if route.method == "GET" or route.waits or route.holds_secret:
        result = await act()
    else:
        encoded = await request.once(act)
        result = None if encoded == b"null" else msgspec.Raw(encoded)
    response = _response(result)
    if request.is_replayed:
        response.headers[REPLAYED_HEADER] = "true"
    return response


def _query(http: web.Request, shape: type[Query]) -> Query:
    if unknown := sorted(http.query.keys() - set(shape.__struct_fields__)):
        raise UsageError(f"That route takes no ?{unknown[0][:64]}.")
    given = {name: value for name, value in http.query.items() if value}
    try:
        return msgspec.convert(given, shape, strict=False)
    except ValueError as error:
        raise UsageError(f"The query is wrong: {error}") from None


def _body(data: bytes, shape: type) -> object:
    try:
        return msgspec.json.decode(data or b"{}", type=shape)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The body is wrong: {error}") from None


def _response(result: object) -> web.StreamResponse:
    if isinstance(result, web.StreamResponse):
        return result
    if result is None:
        return web.Response(status=204)
    reply = result if isinstance(result, JsonReply) else JsonReply(result)
    return web.Response(
        status=reply.status,
        headers=reply.headers,
        body=msgspec.json.encode(reply.body),
        content_type="application/json",
    )


async def _describe_api(_: web.Request) -> web.Response:
    from byline.server.api import openapi

    return web.Response(text=openapi.as_text(), content_type="application/json")


async def _nothing_here(http: web.Request) -> web.Response:
    return failure("not_found", f"The API has no {http.method} at that path.")
