"""What a company, a lane or a model has been shown."""

from aiohttp import web

from byline.agent.exposure.seen import missing_since_restore
from byline.agent.exposure.seen_by import shown_to
from byline.interfaces.web.pages import MANAGER, database_of, page, reads, settings_of, whole_number
from byline.store.ledger.spending import calls_by_model

routes = web.RouteTableDef()

_TO_A_PAGE = 40


@routes.get("/seen")
@reads
def seen_by(request: web.Request) -> web.Response:
    database, target = database_of(request), request.query.get("by", "").strip()
    start = whole_number(request, "from") or 0
    end = start + _TO_A_PAGE
    return page(
        request,
        "seen_by.html",
        target=target,
        lanes=sorted({model.partition("/")[0] for model in calls_by_model(database)})
        + sorted(settings_of(request).channels),
        shown=shown_to(database, target, settings_of(request), start, end + 1) if target else None,
        missing=missing_since_restore(request.app[MANAGER].services.home),
        most=_TO_A_PAGE,
        end=end,
    )
