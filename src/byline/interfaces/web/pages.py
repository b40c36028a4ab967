"""What every page shares: templates, headers, forms and errors."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from byline.agent.shopping.terms import shipment_in_words, total_in_words
from byline.core.config import Settings
from byline.core.errors import BylineError, Conflict, NotFound, UsageError, describe
from byline.core.money import money
from byline.core.screen import HEIGHT, WIDTH
from byline.interfaces.web import approvals, markup
from byline.interfaces.web.advice import for_the_page
from byline.interfaces.web.product_pictures import picture_addresses
from byline.server.api.auth import SIGNED_IN
from byline.server.api.errors import status_of
from byline.server.api.relay import is_the_proxys
from byline.server.api.request import Handler
from byline.server.reports import calls
from byline.server.sessions.manager import SessionManager
from byline.store import Database
from byline.store.sessions.inbox import unread_by_session
from byline.store.sessions.records import SessionInfo, find_session, recent_sessions

MANAGER = web.AppKey("manager", SessionManager)
_SETTINGS = web.RequestKey("settings", Settings)
_FORM = web.RequestKey("form", dict[str, str])

BlockingHandler = Callable[[web.Request], web.Response]

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "media-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "manifest-src 'self'"
)
_HEADERS = {
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",  # A link in an answer could carry data in its host's name.
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_IN_THE_SIDEBAR = 30


class Unconfirmed(Conflict):
    """A question for the user. The form is posted again with `token` if the answer is yes."""

    def __init__(self, heading: str, detail: str, verb: str, token: str) -> None:
        super().__init__(f"{heading}\n{detail}")
        self.question = {"heading": heading, "detail": detail, "verb": verb, "token": token}


def link(path: str, /, **query: object) -> str:
    given = {name: os.fsencode(str(value)) for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def short(path: str, workspace: str = "") -> str:
    for start, sign in ((workspace, ""), (str(Path.home()), "~/")):
        if start and path.startswith(f"{start}/"):
            return sign + path[len(start) + 1 :]
    return path


templates = Environment(
    loader=PackageLoader("byline.interfaces.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"link": link, "screen_size": (WIDTH, HEIGHT)}
templates.filters |= {
    "money": calls.money,
    "cost": calls.cost_of,
    "fallback": calls.fallback,
    "verdict": calls.verdict_in_words,
    "markdown": markup.markdown,
    "named_pictures": markup.named_pictures,
    "code_spans": markup.code_spans,
    "for_the_page": for_the_page,
    "diff_lines": markup.diff_lines,
    "without_diff": approvals.without_diff,
    "card": approvals.card,
    "event_rows": approvals.event_rows,
    "amount": money,
    "total": total_in_words,
    "shipment": shipment_in_words,
    "picture_addresses": picture_addresses,
    "visible": markup.visible_lines,
    "web_host": markup.web_host,
    "as_json": lambda it: json.dumps(it, indent=2, ensure_ascii=False),
    "number": "{:,}".format,
    "duration": lambda ms: f"{ms / 1000:.1f} s" if ms >= 1000 else f"{ms} ms",
    "short": short,
    "without_scheme": lambda place: re.sub(r"^https?://|/$", "", place),
    "folder": lambda path: Path(path).name or path,
}


def render(template: str, **facts: Any) -> str:
    # A file's name need not be UTF-8.
    return templates.get_template(template).render(facts).encode(errors="replace").decode()


def sidebar(manager: SessionManager) -> dict[str, Any]:
    """The latest conversations, and how many unread items each conversation has."""
    database = manager.store.database
    recent = manager.queries.summaries(recent_sessions(database, _IN_THE_SIDEBAR))
    return {"recent": recent, "unread": unread_by_session(database)}


def page(request: web.Request, template: str, status: int = 200, /, **facts: Any) -> web.Response:
    manager = request.app[MANAGER]
    with suppress(UsageError):
        settings_of(request)
    broken = manager.services.settings_problem
    text = render(template, here=request.path, broken=broken, **sidebar(manager), **facts)
    return web.Response(text=text, status=status, content_type="text/html")


async def async_page(request: web.Request, template: str, /, **facts: Any) -> web.Response:
    """For a handler that runs in the event loop."""
    return await request.app[MANAGER].store.reading(lambda: page(request, template, **facts))


def session_of(request: web.Request) -> SessionInfo:
    return find_session(database_of(request), request.match_info["id"])


def database_of(request: web.Request) -> Database:
    return request.app[MANAGER].store.database


def settings_of(request: web.Request) -> Settings:
    """Read once for each request."""
    if _SETTINGS not in request:
        request[_SETTINGS] = request.app[MANAGER].services.settings()
    return request[_SETTINGS]


def reads(handler: BlockingHandler) -> Handler:
    """For a handler that reads the store, and so must run in a thread."""

    async def handle(request: web.Request) -> web.Response:
        return await request.app[MANAGER].store.reading(handler, request)

    return handle


def writes(handler: BlockingHandler) -> Handler:
    """For a handler that takes a form and changes something. These run one at a time."""

    async def handle(request: web.Request) -> web.Response:
        await read_form(request)
        return await request.app[MANAGER].store.write(lambda _: handler(request))

    return handle


async def read_form(request: web.Request) -> None:
    try:
        given = await request.post()
    except (ValueError, LookupError):
        raise UsageError("The form could not be read.") from None
    request[_FORM] = {name: value for name in given if isinstance(value := given[name], str)}


def form(request: web.Request, *names: str) -> list[str]:
    """After `read_form`. A field that is missing is empty."""
    return [request[_FORM].get(name, "") for name in names]


async def posted(request: web.Request, *names: str) -> list[str]:
    """Reads the form, and gives these fields without spaces around them."""
    await read_form(request)
    return [it.strip() for it in form(request, *names)]


def whole_number(request: web.Request, name: str) -> int | None:
    if not (given := request.query.get(name)):
        return None
    if not (given.isascii() and given.isdigit() and len(given) < 12):
        raise UsageError(f"{name} must be a whole number.")
    return int(given)


def go_to(path: str) -> web.Response:
    return web.Response(status=303, headers={"location": path})


@web.middleware
async def errors_shown(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        try:
            return await handler(request)
        except web.HTTPNotFound:
            raise NotFound("There is no page at this address.") from None
    except (BylineError, OSError) as error:
        if SIGNED_IN not in request:  # The error's page lists conversations.
            return web.Response(status=status_of(error), text="That did not work.")
        if request.headers.get("accept") == "application/json":
            # The script shows it by the form, which keeps what was typed.
            asked = {"question": error.question} if isinstance(error, Unconfirmed) else {}
            said = for_the_page(describe(error))
            return web.json_response({"error": said, **asked}, status=status_of(error))
        facts = {"problem": describe(error)}
        store = request.app[MANAGER].store
        return await store.reading(page, request, "error.html", status_of(error), **facts)


async def secure(request: web.Request, response: web.StreamResponse) -> None:
    if not is_the_proxys(request.path):
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
