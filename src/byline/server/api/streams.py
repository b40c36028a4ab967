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
    request: web.Request, manager: SessionManager, info: SessionInfo, after: int, attends: bool
) -> web.StreamResponse:
    last = request.headers.get("last-event-id") or str(after)
    if not (last.isascii() and last.isdigit() and len(last) < 12) or int(last) > info.length:
        raise UsageError(f"An event's id is a whole number, and the latest is {info.length}.")
    response = web.StreamResponse(headers=_HEADERS)
    # Questions come in the root's stream, so a subagent's cannot attend them.
    async with manager.subscribe(info, int(last), attends and not info.parent) as subscription:
        with suppress(ConnectionError, NotFound):
            while not subscription.is_lost:
                batch = await subscription.next()
                await response.prepare(request)
                await response.write(b"".join(_frame(*it) for it in batch) or b":\n\n")
    return response


def _frame(number: int | None, event: SessionEvent) -> bytes:
    return (b"id: %d\n" % number if number else b"") + b"data: %s\n\n" % msgspec.json.encode(event)
