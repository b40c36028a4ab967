"""Tiny calls that tell which tokenizer is behind a model's name."""

from typing import Annotated

from msgspec import Meta, Struct

from byline.evals.probe.plan import ProbeCost
from byline.llm.fingerprints.probing.result import Probe
from byline.server import probe_schedules, probes
from byline.server.api.pages import PageQuery, page
from byline.server.api.request import ApiRequest
from byline.server.api.table import JsonReply, Query, RouteTable
from byline.store.ledger import probes as stored
from byline.store.sessions.schedules import Schedule, add_schedule

routes = RouteTable()


class ProbesQuery(PageQuery, frozen=True):
    """The query of `GET /probes`."""

    model: Annotated[str, Meta(description="Only those of this LANE/ID.")] = ""


class CostQuery(Query, frozen=True):
    """The query of `GET /probes/cost`."""

    model: Annotated[str, Meta(description="The model. It cannot be a route.")] = ""


class NewProbe(Struct, frozen=True, forbid_unknown_fields=True):
    """The body of `POST /probes`."""

    model: str


@routes.get("/probes")
async def list_probes(request: ApiRequest, query: ProbesQuery) -> JsonReply[list[Probe]]:
    """List probes, the oldest first."""
    found = await request.store.read(stored.list_probes, query.model)
    return page(request, query, found, lambda it: (it.time, it.id))


@routes.get("/probes/cost")
async def probe_cost(request: ApiRequest, query: CostQuery) -> ProbeCost:
    """Say what a probe would cost. This calls no model."""
    return await probes.probe_cost(request.manager.services, query.model)


@routes.post("/probes")
async def create_probe(request: ApiRequest, body: NewProbe) -> Probe:
    """Probe a model, and wait for the result.

    If one of its calls is refused or fails, the result's outcome is "failed".
    """
    return await probes.run_probe(request.manager.services, body.model)


@routes.post("/probes/schedules")
async def schedule_probe(
    request: ApiRequest, body: probe_schedules.ProbeScheduleRequest
) -> Schedule:
    """Schedule a probe. It is listed and removed as any schedule is."""
    made = probe_schedules.make(body, request.manager.services.settings())
    await request.store.write(add_schedule, made)
    return made
