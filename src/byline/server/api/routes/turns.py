"""Beginning, following, stopping and undoing turns, answering their questions, and receipts."""

from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta

from byline.core.conversation import Receipt
from byline.core.errors import UsageError
from byline.server.api.pages import PageQuery, page
from byline.server.api.request import ApiRequest
from byline.server.api.streams import stream
from byline.server.api.table import JsonReply, Query, RouteTable
from byline.server.events import SessionEvent
from byline.server.schemas import (
    Decision,
    NewMessage,
    QueuedMessage,
    Sent,
    TurnDiff,
    TurnResult,
    UndoRequest,
    UndoResult,
    WaitingApproval,
)
from byline.server.sessions import diff, queued, undo
from byline.server.sessions.messages import split_private_command
from byline.server.sessions.waiting import wait_for_turn
from byline.store.ledger.receipts import agents_receipts

_ANSWER_SECONDS = 300  # How long a question waits for the caller of `POST /turn`.
_NOT_OVER = "The turn is not over. `state` says why."

Seconds = Annotated[
    float, Meta(ge=0, le=3600, description="The most seconds to wait. The turn goes on after them.")
]

routes = RouteTable()


class RunQuery(Query, frozen=True):
    """The query of `POST /sessions/ID/turn`."""

    wait: Seconds = 300
    attend: Annotated[bool, Meta(description="If false, a question is answered no.")] = True


class TurnQuery(Query, frozen=True):
    """The query of `GET /sessions/ID/turn`."""

    wait: Seconds = 0
    start: Annotated[int, Meta(ge=1, description="The `start` of the turn to read.")] | None = None


class DiffQuery(Query, frozen=True):
    """The query of `GET /sessions/ID/diff`."""

    turn: Annotated[str, Meta(description="A turn's number, from 1, or `all`.")] | None = None


class EventsQuery(Query, frozen=True):
    """The query of `GET /sessions/ID/events`."""

    after: Annotated[int, Meta(ge=0, description="Skip stored events up to this id.")] = 0
    attend: Annotated[bool, Meta(description="Keep questions waiting for an answer.")] = False


@routes.post("/sessions/{id}/messages")
async def send_message(request: ApiRequest, body: NewMessage) -> Sent:
    """Begin a turn, steer the one under way, or with no text take up one that was stopped."""
    return await request.manager.send(await request.session(), body, request.origin)


@routes.get("/sessions/{id}/queue")
async def list_queued_messages(request: ApiRequest) -> list[QueuedMessage]:
    """List the messages that the agent has yet to read, the oldest first."""
    return await request.store.read(queued.queued_messages, (await request.session()).id)


@routes.delete("/sessions/{id}/queue/{message}")
async def withdraw_message(request: ApiRequest) -> None:
    """Withdraw a message, unless the agent has read it."""
    session = (await request.session()).id
    await request.store.write(queued.withdraw, session, request.path("message"))


@routes.post("/sessions/{id}/turn", waits=True, accepted=_NOT_OVER)
async def run_turn(request: ApiRequest, query: RunQuery, body: NewMessage) -> JsonReply[TurnResult]:
    """Send a message and wait for the answer.

    It returns early if the turn waits for an approval. Sent again with the same Idempotency-Key,
    it sends nothing and waits for the same turn.
    """
    manager, info = request.manager, await request.session()
    if split_private_command(body.text) == "" and not body.attachments:
        raise UsageError("That has no answer to wait for. Use POST /sessions/ID/private.")

    async def send() -> int:
        await manager.send(info, body, request.origin, _ANSWER_SECONDS if query.attend else 0)
        return await request.store.reading(manager.queries.latest_start, info)

    start = msgspec.json.decode(await request.once(send), type=int)
    return _reply(await wait_for_turn(manager, info, start, query.wait))


@routes.get("/sessions/{id}/turn", accepted=_NOT_OVER)
async def get_turn(request: ApiRequest, query: TurnQuery) -> JsonReply[TurnResult]:
    """Read the latest turn or an earlier one, at once or when it has ended."""
    info = await request.session()
    return _reply(await wait_for_turn(request.manager, info, query.start, query.wait))


@routes.post("/sessions/{id}/cancel")
async def cancel_turn(request: ApiRequest) -> None:
    """Stop the turn, and return once it has stopped."""
    await request.manager.cancel(await request.session())


@routes.get("/sessions/{id}/events", reply=SessionEvent, media_type="text/event-stream")
async def stream_events(request: ApiRequest, query: EventsQuery) -> web.StreamResponse:
    """Follow a session as server-sent events.

    The schema is that of each event's `data`. The header Last-Event-ID overrides `after`.
    """
    info = await request.session()
    return await stream(request.http, request.manager, info, query.after, query.attend)


@routes.get("/approvals")
async def list_approvals(request: ApiRequest, query: PageQuery) -> JsonReply[list[WaitingApproval]]:
    """List the questions that wait, the oldest first."""
    found = await request.store.reading(request.manager.queries.approvals)
    return page(request, query, found, lambda it: (it.requested, it.id))


@routes.post("/approvals/{id}")
async def decide_approval(request: ApiRequest, body: Decision) -> None:
    """Answer a question. Only the first answer counts, and repeating it does nothing."""
    await request.manager.decide(request.path("id"), body.answer, request.origin, body.values)


@routes.get("/sessions/{id}/diff")
async def get_diff(request: ApiRequest, query: DiffQuery) -> TurnDiff:
    """Read the changes to files, by default those of the latest turn that has any."""
    info, turn = await request.session(), diff.parse_turn(query.turn)
    return await request.store.reading(diff.diff_of, request.manager.services, info, turn)


@routes.post("/undo")
async def undo_turns(request: ApiRequest, body: UndoRequest) -> UndoResult:
    """Take back the agent's changes to files, or redo them."""
    return await undo.undo(request.manager, body)


def _reply(turn: TurnResult) -> JsonReply[TurnResult]:
    is_pending = turn.state in ("running", "waiting", "interrupted")
    return JsonReply(turn, 202 if is_pending else 200)


@routes.get("/sessions/{id}/receipts")
async def list_receipts(request: ApiRequest, query: PageQuery) -> JsonReply[list[Receipt]]:
    """List a session's receipts and its subagents', the oldest first."""
    found = await request.store.read(agents_receipts, (await request.session()).id)
    return page(request, query, found, lambda it: (it.time, it.id))
