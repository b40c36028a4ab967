"""Schedules that probe a model. The daemon runs them itself, with no session and no worker."""

import asyncio
import logging
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from byline.agent import schedules
from byline.core.config import Settings
from byline.core.conversation import timestamp
from byline.core.system.timetable import next_time
from byline.evals.probe.plan import one_model
from byline.server.probes import run_scheduled_probe
from byline.server.services import Services
from byline.store import Database
from byline.store.sessions.schedules import Schedule, advance

log = logging.getLogger(__name__)


class ProbeScheduleRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """A scheduled probe as it is asked for. It is also the body of `POST /api/probes/schedules`."""

    model: str
    cron: str | None = None
    at: str | None = None
    zone: str | None = None


def make(wanted: ProbeScheduleRequest, settings: Settings) -> Schedule:
    task = f"Probe {one_model(wanted.model, settings).name}"
    times = wanted.cron, wanted.at, wanted.zone
    as_task = schedules.ScheduleRequest(task, "", *times, wanted.model, quiet=True)
    return replace(schedules.make(as_task, settings), probe=True)


class ScheduledProbes:
    """The scheduled probes that are under way. Each has a task, so that none holds up a tick."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._running: dict[str, asyncio.Task[None]] = {}

    async def start(self, schedule: Schedule, now: datetime) -> None:
        """A run is claimed before it starts, so a crash cannot make it spend twice."""
        if schedule.id in self._running:
            return
        if await self._services.store.write(_claim, schedule, now):
            self._running[schedule.id] = asyncio.create_task(self._run(schedule))

    def cancel(self) -> None:
        for task in self._running.values():
            task.cancel()

    async def _run(self, schedule: Schedule) -> None:
        try:
            await run_scheduled_probe(self._services, schedule.model or "", schedule.id)
        except Exception:
            log.exception("The probe of schedule %s failed.", schedule.id)
        finally:
            del self._running[schedule.id]


def _claim(database: Database, schedule: Schedule, now: datetime) -> bool:
    then = timestamp(next_time(schedule.cron, schedule.zone, now)) if schedule.cron else None
    with database.write() as connection:
        return advance(connection, schedule, then, None)
