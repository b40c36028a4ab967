"""Making a schedule from what the user or the agent asked for."""

import secrets
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from msgspec import Struct

from byline.core.config import Settings
from byline.core.conversation import timestamp
from byline.core.errors import UsageError
from byline.core.system import timetable
from byline.llm.routing import resolve
from byline.llm.routing.permits import serves_private
from byline.store.sessions.schedules import Schedule


class ScheduleRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """A schedule as it is asked for. It is also the body of `POST /api/schedules`."""

    task: str
    workspace: str
    cron: str | None = None
    at: str | None = None
    zone: str | None = None
    model: str | None = None
    private: bool = False
    quiet: bool = False


def make(
    wanted: ScheduleRequest,
    settings: Settings,
    made_by: str | None = None,
    now: datetime | None = None,
) -> Schedule:
    if not wanted.task.strip():
        raise UsageError("Say what is to be done.")
    if wanted.model:
        resolve(wanted.model, settings)
        if wanted.private and not serves_private(wanted.model, settings):
            raise UsageError(
                f"A private schedule needs a first-party model, and {wanted.model} is not."
            )
    zone = timetable.check_zone(wanted.zone or settings.timezone or timetable.local_zone())
    first = timetable.first_time(wanted.cron, wanted.at, zone, now or datetime.now(UTC))
    return Schedule(
        secrets.token_hex(4),
        wanted.task,
        wanted.workspace,
        wanted.model,
        wanted.private,
        wanted.cron,
        zone,
        timestamp(first),
        made_by,
        quiet=wanted.quiet,
    )


def in_words(schedule: Schedule) -> str:
    assert schedule.next is not None
    first = datetime.fromisoformat(schedule.next).astimezone(ZoneInfo(schedule.zone))
    if not schedule.cron:
        return f"on {first:%A %Y-%m-%d at %H:%M} ({schedule.zone})"
    repeats = timetable.cron_in_words(schedule.cron)
    return f"{repeats} ({schedule.zone}), starting on {first:%A} {first.day} {first:%B %Y}"
