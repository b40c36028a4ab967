"""Results, failures and questions that came while the user was not looking."""

from typing import Annotated

from msgspec import Meta, Struct

from byline.core.errors import UsageError
from byline.server.api.pages import PageQuery, page
from byline.server.api.request import ApiRequest
from byline.server.api.table import JsonReply, RouteTable
from byline.store.sessions import inbox

routes = RouteTable()

ItemId = Annotated[int, Meta(ge=1, le=inbox.LARGEST_ID)]


class InboxQuery(PageQuery, frozen=True):
    """The query of `GET /inbox`."""

    unread: Annotated[bool, Meta(description="Leave out what has been read.")] = False


class ReadItems(Struct, frozen=True, forbid_unknown_fields=True):
    """The body of `POST /inbox/read`. It has one of the two fields."""

    ids: Annotated[list[ItemId], Meta(max_length=1000)] | None = None
    up_to: ItemId | None = None  # This item and all before it.


class UnreadCount(Struct, frozen=True):
    """How many items are still unread."""

    unread: int


@routes.get("/inbox")
async def list_inbox(request: ApiRequest, query: InboxQuery) -> JsonReply[list[inbox.InboxItem]]:
    """List the inbox, the oldest first. This marks nothing as read."""
    liveness = request.manager.services.liveness
    found = await request.store.read(inbox.list_inbox, liveness, query.unread)
    return page(request, query, found, lambda it: (f"{it.id:010}",))


@routes.post("/inbox/read")
async def mark_read(request: ApiRequest, body: ReadItems) -> UnreadCount:
    """Mark items as read."""
    if body.ids is not None and body.up_to is None:
        await request.store.write(inbox.mark_read, body.ids)
    elif body.up_to is not None and body.ids is None:
        await request.store.write(inbox.mark_read_up_to, body.up_to)
    else:
        raise UsageError("Give either `ids` or `up_to`.")
    return UnreadCount(sum((await request.store.read(inbox.unread_by_session)).values()))
