"""Who may call, and for how much: tokens and budgets."""

import re

from aiohttp import web

from byline.core.config.load import change_settings
from byline.core.errors import UsageError
from byline.interfaces.web.pages import HOST, driving, form, go_to, page
from byline.server.reports.budgets import allowances
from byline.store.access import tokens

routes = web.RouteTableDef()


@routes.get("/control/tokens")
async def tokens_page(request: web.Request) -> web.Response:
    return _tokens(request, None)


def _tokens(request: web.Request, secret: str | None) -> web.Response:
    found = tokens.list_tokens(request.app[HOST].database)
    return page(request, "tokens.html", tokens=found, secret=secret, address=request.host)


@routes.post("/control/tokens")
async def change_token(request: web.Request) -> web.Response:
    database = request.app[HOST].database
    name, first_party, action = await form(request, "name", "first_party", "action")
    if action == "revoke":
        tokens.revoke_token(database, name)
        return go_to("/control/tokens")
    return _tokens(request, tokens.create_token(database, name.strip(), bool(first_party)))


@routes.get("/control/budgets")
async def budgets_page(request: web.Request) -> web.Response:
    host = request.app[HOST]
    settings = host.services.settings()
    with driving(request) as driver:
        spent = allowances(settings, driver)
    names = sorted({*tokens.live_tokens(host.database), *settings.budgets})
    budgets = {None: settings.budget} | {name: settings.budgets.get(name) for name in names}
    return page(request, "budgets.html", budgets=budgets, allowances=spent, limits=settings.limits)


@routes.post("/control/budgets")
async def save_budget(request: web.Request) -> web.Response:
    token, day, month = await form(request, "token", "day", "month")
    key = ("budgets", token) if token else ("budget",)
    changes = {(*key, "day"): _dollars(day), (*key, "month"): _dollars(month)}
    change_settings(request.app[HOST].services.home.config, changes)
    return go_to("/control/budgets")


def _dollars(typed: str) -> float | None:
    if not (amount := typed.strip().removeprefix("$")):
        return None
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", amount):
        raise UsageError(f"{typed[:40]!r} is no amount. Write dollars as in 12.50, with no comma.")
    return float(amount)
