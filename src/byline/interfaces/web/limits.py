"""Who may call, and for how much: tokens and budgets."""

import re

from aiohttp import web

from byline.core.config.load import change_settings
from byline.core.errors import UsageError
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    reads,
    settings_of,
    writes,
)
from byline.server.api.hosts import address_of
from byline.server.reports.budgets import allowances
from byline.store.access import tokens

routes = web.RouteTableDef()


@routes.get("/control/tokens")
@reads
def tokens_page(request: web.Request) -> web.Response:
    return _tokens(request, None)


def _tokens(request: web.Request, secret: str | None) -> web.Response:
    found = tokens.list_tokens(database_of(request))
    return page(request, "tokens.html", tokens=found, secret=secret, address=address_of(request))


@routes.post("/control/tokens")
@writes
def change_token(request: web.Request) -> web.Response:
    database = database_of(request)
    name, first_party, action = form(request, "name", "first_party", "action")
    if action == "revoke":
        tokens.revoke_token(database, name)
        return go_to("/control/tokens")
    return _tokens(request, tokens.create_token(database, name.strip(), bool(first_party)))


@routes.get("/control/budgets")
@reads
def budgets_page(request: web.Request) -> web.Response:
    settings = settings_of(request)
    spent = database_of(request).query(lambda driver: allowances(settings, driver))
    names = sorted({*tokens.live_tokens(database_of(request)), *settings.budgets})
    budgets = {None: settings.budget} | {name: settings.budgets.get(name) for name in names}
    return page(request, "budgets.html", budgets=budgets, allowances=spent, limits=settings.limits)


@routes.post("/control/budgets")
@writes
def save_budget(request: web.Request) -> web.Response:
    token, day, month = form(request, "token", "day", "month")
    key = ("budgets", token) if token else ("budget",)
    changes = {(*key, "day"): _dollars(day), (*key, "month"): _dollars(month)}
    change_settings(request.app[MANAGER].services.home.config, changes)
    return go_to("/control/budgets")


def _dollars(typed: str) -> float | None:
    if not (amount := typed.strip().removeprefix("$")):
        return None
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", amount):
        raise UsageError(f"{typed[:40]!r} is no amount. Write dollars as in 12.50, with no comma.")
    return float(amount)
