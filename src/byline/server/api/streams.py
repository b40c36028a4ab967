"""A session's events as server-sent events."""

from contextlib import suppress

import msgspec
from aiohttp import web

from byline.core.errors import NotFound, UsageError
from byline.server.events import SessionEvent
from byline.server.sessions.manager import SessionManager
from byline.store.sessions.records import SessionInfo

_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-store"}


async def stream(
    request: web.Request, manager: SessionManager, info: SessionInfo
) -> web.StreamResponse:
    after = request.headers.get("last-event-id") or request.query.get("after") or "0"
    if not (after.isascii() and after.isdigit() and len(after) < 12) or int(after) > info.length:
        raise UsageError(f"An event's id is a whole number, and the latest is {info.length}.")
    attends = request.query.get("attend") in ("true", "1")
    response = web.StreamResponse(headers=_HEADERS)
    async with manager.subscribe(info, int(after), attends) as subscription:
        with suppress(ConnectionError, NotFound):
            while not subscription.is_lost:
                batch = await subscription.next()
                await response.prepare(request)
                await response.write(b"".join(_frame(*it) for it in batch) or b":\n\n")
    return response


def _frame(number: int | None, event: SessionEvent) -> bytes:
    return (b"id: %d\n" % number if number else b"") + b"data: %s\n\n" % msgspec.json.encode(event)
