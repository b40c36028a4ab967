"""The questions that Control asks about a model's name, and about what relies on one."""

from collections.abc import Callable

from aiohttp import web

from byline.interfaces.web.forms import confirm
from byline.interfaces.web.pages import MANAGER, database_of, settings_of
from byline.llm.routing.doubts import doubt_of_model, models_heard_of
from byline.server.reports.dependents import dependents
from byline.store.ledger.spending import calls_by_model
from byline.store.sessions.schedules import list_schedules


def heard_of(request: web.Request) -> list[str]:
    home = request.app[MANAGER].services.home
    return models_heard_of(home, settings_of(request), calls_by_model(database_of(request)))


def check_model(request: web.Request, name: str) -> None:
    """Refuses what cannot be a model, and asks about one that looks like a slip."""
    if doubt := doubt_of_model(name, settings_of(request), heard_of(request)):
        confirm(request, "Is the name right?", doubt, "Use it as typed")


def confirm_removal(
    request: web.Request, heading: str, effect: str, is_going: Callable[[str], bool]
) -> None:
    users = dependents(settings_of(request), list_schedules(database_of(request)), is_going)
    listed = "".join(f"\n• {it[0].upper()}{it[1:]}" for it in users)
    detail = f"{effect}\n\nThese rely on it:{listed}" if users else effect
    confirm(request, heading, detail, "Remove")
