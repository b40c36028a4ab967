"""A session's events as server-sent events, from any point on."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web

from byline.agent.session import load_entries
from byline.core.errors import NotFound, UsageError
from byline.server import views
from byline.server.event_bus import Follower
from byline.server.events import Event, Status
from byline.server.sessions.manager import Host
from byline.store.sessions.records import SessionInfo, find_session

_QUIET_SECONDS = 1
_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-store"}


async def stream(request: web.Request, host: Host, info: SessionInfo) -> web.StreamResponse:
    after = request.headers.get("last-event-id") or request.query.get("after") or "0"
    if not (after.isascii() and after.isdigit() and len(after) < 12) or int(after) > info.length:
        raise UsageError(f"An event's id is a whole number, and the latest is {info.length}.")
    sent, running = int(after), None
    follower = Follower(info.id, attends=request.query.get("attend") in ("true", "1"))
    room, response = host.room_of(info), web.StreamResponse(headers=_HEADERS)

    def catch_up(info: SessionInfo) -> None:
        if info.length > sent:
            entries = load_entries(host.database, info.id)[: info.length]
            follower.queue += views.lasting(info.id, entries, sent)
            follower.has_read = info.length

    # With nothing awaited between reading and following, no event is lost or sent twice.
    catch_up(info)
    sent = info.length
    with room.feed.followed_by(follower), suppress(ConnectionError, NotFound):
        while not follower.is_lost:
            if running is None or not follower.queue:
                info = find_session(host.database, info.id)
                # Another process may be running it. A worker's news comes in order, with its text.
                if running is not None and not (host.facilities.workers and room.is_running):
                    catch_up(info)
                    sent = info.length
                # In this one, a session is held a little before its turn begins.
                is_ours = info.holder == host.facilities.presence.name and not info.parent
                if running != (
                    now := room.is_running if is_ours else host.facilities.is_held(info)
                ):
                    follower.put(None, Status(info.id, now))
            batch = [follower.queue.popleft() for _ in range(len(follower.queue))]
            for number, event in batch:
                sent = max(sent, number or 0)
                running = event.running if isinstance(event, Status) else running
            follower.woken.clear()
            await response.prepare(request)
            await response.write(b"".join(_frame(*it) for it in batch) or b":\n\n")
            with suppress(TimeoutError):
                await asyncio.wait_for(follower.woken.wait(), _QUIET_SECONDS)
    return response


def _frame(number: int | None, event: Event) -> bytes:
    return (b"id: %d\n" % number if number else b"") + b"data: %s\n\n" % msgspec.json.encode(event)
