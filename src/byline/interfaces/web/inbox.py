"""The Inbox page."""

from contextlib import suppress

from aiohttp import web

from byline.core.errors import NotFound
from byline.interfaces.web.markup import Files
from byline.interfaces.web.mentions import files_named
from byline.interfaces.web.pages import MANAGER, page, reads, render, settings_of, whole_number
from byline.store.sessions import inbox
from byline.store.sessions.records import find_session

routes = web.RouteTableDef()

_TO_A_PAGE = 40


@routes.get("/inbox")
@reads
def inbox_page(request: web.Request) -> web.Response:
    """Open questions come first, however old. With `bare`, it is the items alone."""
    manager, before = request.app[MANAGER], whole_number(request, "before")
    database, liveness = manager.store.database, manager.services.liveness
    latest = inbox.latest_item(database)  # First, so that "all" covers nothing that is not shown.
    found = inbox.list_inbox(database, liveness, before=before, most=_TO_A_PAGE + 1)[::-1]
    asking = inbox.waiting_items(database, liveness)
    questions = {it.id: it for it in manager.queries.approvals()}
    waiting = [(it, questions[it.approval]) for it in asking if it.approval in questions]

    def files_of(item: inbox.InboxItem, text: str) -> Files:
        with suppress(NotFound):  # Its conversation may have been deleted.
            if item.session:
                return files_named(manager, find_session(database, item.session), text)
        return {}

    facts = {
        "files_of": files_of,
        "waiting": waiting,
        "items": [it for it in found[:_TO_A_PAGE] if it.approval not in questions],
        "earlier": found[_TO_A_PAGE - 1].id if len(found) > _TO_A_PAGE else None,
        "is_earlier": before is not None,
        "latest": latest,
        "has_unread": bool(inbox.unread_by_session(database)),
        "has_channel": bool(settings_of(request).channels),
    }
    if "bare" in request.query:
        return web.Response(text=render("inbox_items.html", **facts), content_type="text/html")
    return page(request, "inbox.html", **facts)
