"""Accepting a WebSocket."""

from aiohttp import web

from byline.core.errors import UsageError
from byline.server.api.errors import failure
from byline.server.api.hosts import origin_of
from byline.server.api.request import ApiRequest

_HEARTBEAT_SECONDS = 20


def foreign_origin(request: ApiRequest) -> web.StreamResponse | None:
    """A browser lets any site open a WebSocket, and only this header says which did."""
    own, origin = origin_of(request.http), request.http.headers.get("origin")
    if origin != own and (origin is not None or request.origin == "page"):
        return failure("forbidden", "That is open only to Byline's own page, or for a token.")
    return None


async def accept(request: ApiRequest, longest_message: int) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(
        heartbeat=_HEARTBEAT_SECONDS, max_msg_size=longest_message, compress=False
    )
    if not socket.can_prepare(request.http):
        raise UsageError("That route is a WebSocket.")
    await socket.prepare(request.http)
    return socket
