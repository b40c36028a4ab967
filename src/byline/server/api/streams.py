"""A session's events as server-sent events, from any point on."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web

from byline.agent.session import load_entries
from byline.core.errors import NotFound, UsageError
from byline.server import views
from byline.server.event_bus import Subscriber
from byline.server.events import SessionEvent, StatusEvent
from byline.server.sessions.manager import SessionManager
from byline.store.sessions.records import SessionInfo, find_session

_QUIET_SECONDS = 1
_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-store"}


async def stream(
    request: web.Request, manager: SessionManager, info: SessionInfo
) -> web.StreamResponse:
    after = request.headers.get("last-event-id") or request.query.get("after") or "0"
    if not (after.isascii() and after.isdigit() and len(after) < 12) or int(after) > info.length:
        raise UsageError(f"An event's id is a whole number, and the latest is {info.length}.")
    sent, running = int(after), None
    subscriber = Subscriber(info.id, attends=request.query.get("attend") in ("true", "1"))
    runner, response = manager.runner_of(info), web.StreamResponse(headers=_HEADERS)

    def catch_up(info: SessionInfo) -> None:
        if info.length > sent:
            entries = load_entries(manager.database, info.id)[: info.length]
            subscriber.queue += views.lasting(info.id, entries, sent)
            subscriber.has_read = info.length

    # With nothing awaited between reading and following, no event is lost or sent twice.
    catch_up(info)
    sent = info.length
    with runner.bus.subscribed(subscriber), suppress(ConnectionError, NotFound):
        while not subscriber.is_lost:
            if running is None or not subscriber.queue:
                info = find_session(manager.database, info.id)
                # Another process may be running it. A worker's news comes in order, with its text.
                if running is not None and not (manager.services.workers and runner.is_running):
                    catch_up(info)
                    sent = info.length
                # In this one, a session is held a little before its turn begins.
                is_ours = info.holder == manager.services.liveness.name and not info.parent
                if running != (
                    now := runner.is_running if is_ours else manager.services.is_held(info)
                ):
                    subscriber.put(None, StatusEvent(info.id, now))
            batch = [subscriber.queue.popleft() for _ in range(len(subscriber.queue))]
            for number, event in batch:
                sent = max(sent, number or 0)
                running = event.running if isinstance(event, StatusEvent) else running
            subscriber.woken.clear()
            await response.prepare(request)
            await response.write(b"".join(_frame(*it) for it in batch) or b":\n\n")
            with suppress(TimeoutError):
                await asyncio.wait_for(subscriber.woken.wait(), _QUIET_SECONDS)
    return response


def _frame(number: int | None, event: SessionEvent) -> bytes:
    return (b"id: %d\n" % number if number else b"") + b"data: %s\n\n" % msgspec.json.encode(event)
