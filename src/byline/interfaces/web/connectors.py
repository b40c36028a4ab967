"""MCP servers, mail accounts and calendars: adding, testing, signing in and out, and removing."""

import shlex
from typing import TYPE_CHECKING, NamedTuple, cast

from aiohttp import web

from byline.agent.mail import accounts as mail
from byline.agent.mcp import manage
from byline.agent.mcp.access import Access
from byline.core.config.mail import MailAccount
from byline.core.config.mail_providers import PROVIDERS
from byline.core.errors import BylineError, UsageError
from byline.core.text import plural
from byline.interfaces.web import sign_ins
from byline.interfaces.web.pages import MANAGER, async_page, form, go_to, link, posted
from byline.store.sessions.account_log import AccountKind, sent_to

if TYPE_CHECKING:
    from byline.agent.calendars.accounts import FoundCalendar
from byline.server.api.hosts import address_of

routes = web.RouteTableDef()

_HERE = "/control/connectors"
_ONE = _HERE + "/{kind:connector|mail|calendar}"
_MOST_SENT = 200
_NOT_REVOKED = "Its provider has not revoked the login. You can end it in your account there."


class Outcome(NamedTuple):
    """What came of a button, shown by the account that it was for."""

    kind: str
    name: str
    text: str
    tone: str = "good"


@routes.get(_HERE)
async def connectors_page(request: web.Request) -> web.Response:
    return await _page(request)


async def _page(request: web.Request, outcome: Outcome | None = None) -> web.Response:
    from byline.agent.calendars import accounts as calendars  # Slow to import.

    access = _access(request)
    try:
        servers, problem = await manage.list_connectors(access), ""
    except BylineError as error:
        servers, problem = [], str(error)
    mailboxes = await mail.listed(access.home)
    signed_in = [("connector", it.name) for it in servers if it.status == "signed in"]
    signed_in += [("mail", it.name) for it in mailboxes if it.signed_in]
    kind, _, name = request.query.get("signed_in", "").partition("/")
    if (kind, name) in signed_in:  # The address may be an old one.
        outcome = Outcome(kind, name, "You are signed in.")
    return await async_page(
        request,
        "connectors.html",
        servers=servers,
        problem=problem,
        mailboxes=mailboxes,
        calendars=await calendars.list_accounts(access.home),
        providers=[*PROVIDERS],
        waiting=sign_ins.waiting(request),
        callback=address_of(request) + sign_ins.CALLBACK,
        outcome=outcome,
    )


@routes.post(f"{_HERE}/connector/add")
async def add_remote(request: web.Request) -> web.Response:
    fields = "name", "url", "header", "value", "client_id", "client_secret", "scopes"
    name, url, header, value, client_id, secret, scopes = await posted(request, *fields)
    new = manage.NewConnector(
        name,
        url=url,
        headers={header or "Authorization": value} if value else {},
        client_id=client_id,
        client_secret=secret,
        scopes=tuple(scopes.split()),
        redirect_uri=address_of(request) + sign_ins.CALLBACK if client_id else "",
    )
    await manage.add_connector(_access(request), new)
    return await _tested(request, "connector", name)


@routes.post(f"{_HERE}/connector/add-local")
async def add_local(request: web.Request) -> web.Response:
    name, command, variables = await posted(request, "name", "command", "variables")
    try:
        words = tuple(shlex.split(command))
    except ValueError:
        raise UsageError("The command has a quotation mark that is not closed.") from None
    pairs = [line.strip().partition("=") for line in variables.splitlines() if line.strip()]
    if not all(sign for _, sign, _ in pairs):
        raise UsageError("Give each variable on a line of its own, as NAME=value.")
    env = {variable.strip(): value.strip() for variable, _, value in pairs}
    await manage.add_connector(_access(request), manage.NewConnector(name, command=words, env=env))
    return await _page(request, Outcome("connector", name, "Added. It has not been run."))


@routes.post(f"{_HERE}/mail/add")
async def add_mail(request: web.Request) -> web.Response:
    optional = "full_name", "provider", "user", "imap", "smtp", "ca_file", "client_id"
    name, address, private, *given = await posted(request, "name", "address", "private", *optional)
    full_name, provider, user, imap, smtp, ca_file, client_id = (it or None for it in given)
    settings = MailAccount(
        address, full_name, provider, user, imap, smtp,
        private=bool(private), ca_file=ca_file, client_id=client_id,
    )  # fmt: skip
    password, client_secret = form(request, "password", "client_secret")
    if bool(password) == bool(client_id):
        raise UsageError("Give either a password or an OAuth client's id.")
    await mail.add(_access(request).home, name, settings, password, client_secret.strip())
    if client_id:
        await sign_ins.begin_for_mail(request, _access(request), name.lower())
        return await _page(request, Outcome("mail", name.lower(), "Added."))
    return await _tested(request, "mail", name.lower())


@routes.post(_HERE + "/calendar/{sort:add|feed}")
async def add_calendar(request: web.Request) -> web.Response:
    """It also signs in again, to one that is there."""
    from byline.agent.calendars import accounts as calendars

    name, url, user, private = await posted(request, "name", "url", "user", "private")
    is_feed = request.match_info["sort"] == "feed"
    access, wanted = _access(request), (name, url, user, *form(request, "password"))
    found = await calendars.add(
        access.home, access.store, *wanted, feed=is_feed, private=bool(private) or None
    )
    return await _page(request, Outcome("calendar", name.lower(), _calendars(found)))


@routes.post(f"{_HERE}/mail/password")
async def set_password(request: web.Request) -> web.Response:
    (name,) = await posted(request, "name")
    await mail.set_password(_access(request).home, name, *form(request, "password"))
    return await _tested(request, "mail", name)


@routes.post(f"{_ONE}/test")
async def check(request: web.Request) -> web.Response:
    return await _tested(request, request.match_info["kind"], *await posted(request, "name"))


@routes.post(_HERE + "/{kind:connector|mail}/sign-in")
async def sign_in(request: web.Request) -> web.Response:
    kind, (name,) = request.match_info["kind"], await posted(request, "name")
    begin = sign_ins.begin_for_mail if kind == "mail" else sign_ins.begin_for_connector
    try:
        await begin(request, _access(request), name)
    except BylineError as error:
        return await _page(request, Outcome(kind, name, str(error), "bad"))
    return await _page(request)


@routes.post(f"{_HERE}/pasted")
async def finish_by_hand(request: web.Request) -> web.Response:
    done = await sign_ins.finish_sign_in(request, *await posted(request, "address"))
    return go_to(link(_HERE, signed_in=f"{done.kind}/{done.name}"))


@routes.post(f"{_ONE}/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    from byline.agent.calendars import accounts as calendars

    kind, (name,) = request.match_info["kind"], await posted(request, "name")
    access, warning = _access(request), ""
    request.app[sign_ins.WAITING].pop((kind, name), None)
    if kind == "connector":
        warning = _NOT_REVOKED if await manage.sign_out(access, name) == "forgotten" else ""
    elif kind == "mail":
        await mail.sign_out(access.home, name)
        warning = _NOT_REVOKED
    elif (await calendars.sign_out(access.home, name)).secret in ("environment", "config"):
        warning = "It still works, with the secret that config.toml names."
    text, tone = f"Signed out. {warning}", "warn" if warning else "good"
    return await _page(request, Outcome(kind, name, text, tone))


@routes.post(f"{_ONE}/remove")
async def remove(request: web.Request) -> web.Response:
    from byline.agent.calendars import accounts as calendars

    kind, (name,) = request.match_info["kind"], await posted(request, "name")
    access = _access(request)
    request.app[sign_ins.WAITING].pop((kind, name), None)
    if kind != "connector":
        await (mail if kind == "mail" else calendars).remove(access.home, name)
    elif await manage.remove_connector(access, name) == "forgotten":
        text = f"{name} is removed. {_NOT_REVOKED}"
        return await _page(request, Outcome("", name, text, "warn"))
    return go_to(_HERE)


@routes.get(_HERE + "/{kind:connector|mail|calendar}/sent")
@routes.get("/control/shopping/{kind:store}/sent")
async def sent(request: web.Request) -> web.Response:
    kind, name = cast(AccountKind, request.match_info["kind"]), request.query.get("name", "")
    found = await request.app[MANAGER].store.read(sent_to, kind, name, _MOST_SENT)
    return await async_page(request, "sent.html", name=name, sent=found, most=_MOST_SENT)


async def _tested(request: web.Request, kind: str, name: str) -> web.Response:
    try:
        outcome = Outcome(kind, name, await _try(_access(request), kind, name))
    except BylineError as error:
        outcome = Outcome(kind, name, str(error), "bad")
    return await _page(request, outcome)


async def _try(access: Access, kind: str, name: str) -> str:
    from byline.agent.calendars import accounts as calendars

    if kind == "calendar":
        return _calendars(await calendars.check(access.home, access.store, name))
    if kind == "connector":
        tools = [
            it.name for it in await manage.check_connector(access, name) if not it.is_for_resources
        ]
        return (
            f"It works, and has {plural(len(tools), 'tool')}{': ' * bool(tools)}{', '.join(tools)}."
        )
    checks = await mail.test(access.home, access.store, name)
    text = "\n".join(
        f"{it.protocol.upper()}: {it.problem or f'{it.server} works.'}" for it in checks
    )
    if any(it.problem for it in checks):
        raise BylineError(text)
    return text


def _calendars(found: list["FoundCalendar"]) -> str:
    names = (it.name if it.writable else f"{it.name} (read only)" for it in found)
    return f"It works, and has {plural(len(found), 'calendar')}: {', '.join(names)}."


def _access(request: web.Request) -> Access:
    manager = request.app[MANAGER]
    return Access(manager.services.home, manager.services.settings(), manager.store)
