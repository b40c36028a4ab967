"""Tasks that the daemon starts at set times."""

import msgspec

from byline.agent import schedules
from byline.server.api.pages import PageQuery, page
from byline.server.api.request import ApiRequest
from byline.server.api.table import JsonReply, RouteTable
from byline.server.schedule_status import ScheduleStatus, schedule_statuses
from byline.store.sessions import schedules as stored

routes = RouteTable()


@routes.get("/schedules")
async def list_schedules(request: ApiRequest, query: PageQuery) -> JsonReply[list[ScheduleStatus]]:
    """List schedules, the next due first."""
    found = await request.store.read(schedule_statuses)
    return page(request, query, found, lambda it: (it.next or "", it.id))


@routes.post("/schedules")
async def create_schedule(request: ApiRequest, body: schedules.ScheduleRequest) -> stored.Schedule:
    """Add a schedule."""
    workspace = str(request.manager.workspace(body.workspace))
    wanted = msgspec.structs.replace(body, workspace=workspace)
    made = schedules.make(wanted, request.manager.services.settings())
    await request.store.write(stored.add_schedule, made)
    return made


@routes.delete("/schedules/{id}")
async def delete_schedule(request: ApiRequest) -> None:
    """Remove a schedule."""
    await request.store.write(stored.remove_schedule, request.path("id"))
