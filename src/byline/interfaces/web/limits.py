"""Who may call, and for how much: tokens and budgets."""

from aiohttp import web

from byline.core.config.load import change_settings
from byline.core.config.settings import Budget, Settings
from byline.core.errors import NotFound, did_you_mean
from byline.interfaces.web.forms import changed_fields, confirm, dollars, figure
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
from byline.server.reports.budgets import allowances, blocked_for_want_of_a_price
from byline.store.access import tokens

routes = web.RouteTableDef()


@routes.get("/control/tokens")
@reads
def tokens_page(request: web.Request) -> web.Response:
    return _tokens(request, None)


def _tokens(request: web.Request, secret: str | None) -> web.Response:
    found = tokens.list_tokens(database_of(request))
    return page(
        request,
        "tokens.html",
        tokens=found,
        secret=secret,
        named=settings_of(request).named_tokens,
        address=address_of(request),
    )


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
    return page(
        request,
        "budgets.html",
        budgets=budgets,
        fields=_fields,
        allowances=spent,
        limits=settings.limits,
        blocked=blocked_for_want_of_a_price(settings),
        saved="saved" in request.query,
    )


def _fields(budget: Budget | None) -> dict[str, str]:
    budget = budget or Budget()
    return {"day": figure(budget.day), "month": figure(budget.month)}


@routes.post("/control/budgets")
@writes
def save_budget(request: web.Request) -> web.Response:
    (token,), settings = form(request, "token"), settings_of(request)
    known = [*tokens.live_tokens(database_of(request)), *settings.budgets]
    if token and token not in known:
        raise NotFound(f"No token in use has that name.{did_you_mean(token, known)}")
    key = ("budgets", token) if token else ("budget",)
    now = _fields(settings.budgets.get(token) if token else settings.budget)
    changes = {(*key, period): dollars(it) for period, it in changed_fields(request, now).items()}
    config = request.app[MANAGER].services.home.config
    change_settings(config, changes, lambda new: confirm_unpriced(request, new))
    return go_to("/control/budgets?saved")


def confirm_unpriced(request: web.Request, new: Settings) -> None:
    """Asks before a change that would have a budget refuse every call to the default."""
    already = blocked_for_want_of_a_price(settings_of(request))
    if blocked := [it for it in blocked_for_want_of_a_price(new) if it not in already]:
        names = ", ".join(dict.fromkeys(model for _, model in blocked))
        detail = (
            f"There is no price for {names}, which you use by default. A budget refuses calls "
            "that it cannot count, until you set a price in the Catalogue."
        )
        confirm(request, "A budget would block your default", detail, "Save anyway")
