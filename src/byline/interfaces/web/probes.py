"""The Probe buttons on the Lanes page."""

from contextlib import suppress
from typing import Any

from aiohttp import web

from byline.core.errors import BylineError, UsageError
from byline.evals.probe.plan import cost_of, one_model
from byline.interfaces.web.forms import confirm
from byline.interfaces.web.pages import MANAGER, database_of, go_to, link, posted, settings_of
from byline.server.probes import probe_cost, run_probe
from byline.store.ledger.probes import latest_probes
from byline.store.ledger.spending import calls_by_model

routes = web.RouteTableDef()

_MOST_UNPROBED = 5


def probe_rows(request: web.Request) -> list[dict[str, Any]]:
    """For probes.html: each model that has been probed, and those that are called most."""
    database, settings = database_of(request), settings_of(request)
    latest, calls = latest_probes(database), calls_by_model(database)
    most_called = sorted(calls, key=lambda it: -calls[it])[:_MOST_UNPROBED]
    rows = []
    for model in sorted({*latest, *most_called}):
        with suppress(UsageError):  # Its lane has been removed.
            rows.append({"cost": cost_of(one_model(model, settings)), "last": latest.get(model)})
    return rows


@routes.post("/control/probe")
async def probe(request: web.Request) -> web.Response:
    (model,) = await posted(request, "model")
    services = request.app[MANAGER].services
    cost = await probe_cost(services, model)
    confirm(request, f"Probe {cost.model}?", cost.sentence, "Probe")
    result = await run_probe(services, model)
    if result.outcome == "failed":
        raise BylineError(result.sentence)
    return go_to(f"{link('/control', probed=result.id)}#probes")
