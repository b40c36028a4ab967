"""What the daemon does unasked: it starts schedules, and takes up turns that a crash cut short."""

import asyncio
import logging
import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from byline.agent import modes
from byline.agent.entries import (
    Entry,
    ModeChoice,
    ModelChoice,
    Sources,
    ToolFinished,
    TurnHalted,
    UserMessage,
)
from byline.agent.session import load_entries, rows
from byline.agent.tools.schedule import end_of_last_proposal
from byline.core.config import DISABLE
from byline.core.conversation import Message, Text, timestamp
from byline.core.errors import BylineError, Conflict, NotFound, UsageError, describe
from byline.core.mode import Mode
from byline.core.system.timetable import latest_next_time, next_time
from byline.server.probe_schedules import ScheduledProbes
from byline.server.sessions.idle import close_idle
from byline.server.sessions.manager import SessionManager
from byline.server.sessions.questions import GRACE_SECONDS
from byline.store import Database, StoreError
from byline.store.db.async_store import AsyncStore
from byline.store.sessions import schedules
from byline.store.sessions.notifications import notify
from byline.store.sessions.records import (
    SessionInfo,
    active_sessions,
    add_session,
    find_session,
    new_id,
    title_of,
)
from byline.store.sessions.transcripts import add_entries

_TICK_SECONDS = 1
_AFTER_A_FAULT_SECONDS = 60

log = logging.getLogger(__name__)


async def keep_going(manager: SessionManager) -> None:
    probes = ScheduledProbes(manager.services)
    try:
        await _keep_going(manager, probes)
    finally:
        probes.cancel()


async def _keep_going(manager: SessionManager, probes: ScheduledProbes) -> None:
    while True:
        try:
            await close_idle(manager.runners)  # First, since the rest fails without descriptors.
            for schedule in await manager.store.read(schedules.list_schedules):
                now = datetime.now(UTC)
                try:
                    mode = manager.services.settings().mode
                    if schedule.probe and schedule.next and schedule.next <= timestamp(now):
                        await probes.start(schedule, now)
                    else:
                        await _start_if_due(manager.store, schedule, now, mode)
                except UsageError as error:  # Its zone is unknown here, say.
                    _complain(f"Schedule {schedule.id} cannot run. {error}")
                    if not schedule.probe and schedule.next and schedule.next <= timestamp(now):
                        await manager.store.write(_fail, schedule, str(error))
            for info in await manager.store.read(active_sessions):
                try:
                    await _take_up(manager, info)
                except StoreError as error:
                    _complain(str(error))
        except (BylineError, OSError) as error:
            log.warning("%s", describe(error))
            await asyncio.sleep(10 * _TICK_SECONDS)
        await asyncio.sleep(_TICK_SECONDS)


@lru_cache(maxsize=100)
def _complain(text: str) -> None:
    """Once, though the cause is met again at each tick."""
    log.warning("%s", text)


async def _start_if_due(
    store: AsyncStore, schedule: schedules.Schedule, now: datetime, default: Mode = "auto"
) -> None:
    if schedule.next is None:
        return
    if schedule.next <= timestamp(now):
        await store.write(_start, schedule, now, default)
    elif schedule.cron:
        latest = latest_next_time(schedule.cron, schedule.zone, now)
        if latest and schedule.next > timestamp(latest):
            sooner = timestamp(next_time(schedule.cron, schedule.zone, now))
            await store.write(schedules.reschedule, schedule, sooner)
            log.info("The clock has gone back. Schedule %s is next due at %s.", schedule.id, sooner)


def _start(database: Database, schedule: schedules.Schedule, now: datetime, default: Mode) -> None:
    """However many runs were missed, one is made. It is stored as if it had just crashed."""
    if any(info.id == schedule.last_session for info in active_sessions(database)):
        return
    then = next_time(schedule.cron, schedule.zone, now) if schedule.cron else None
    session, title = new_id(), title_of(schedule.task)
    opening: list[Entry] = [ModelChoice(schedule.model, "schedule")] if schedule.model else []
    if (mode := _mode(database, schedule, default)) != "auto":
        opening.append(ModeChoice(mode))
    opening.append(_request(database, schedule))
    with database.write() as connection:
        if schedules.advance(connection, schedule, timestamp(then) if then else None, session):
            facts = {"private": schedule.private, "schedule": schedule.id, "active": ""}
            add_session(connection, session, schedule.workspace, title, **facts)
            add_entries(connection, session, 0, rows(opening))
            log.info("Schedule %s is due, and is session %s.", schedule.id, session)


def _fail(database: Database, schedule: schedules.Schedule, reason: str) -> None:
    """Records a run that cannot start, once. It stays due, and starts when the cause is gone."""
    assert schedule.next is not None
    with suppress(NotFound):
        last = schedule.last_session
        if last and find_session(database, last).created >= schedule.next:
            return
    session, title = new_id(), title_of(schedule.task)
    entries = rows([_request(database, schedule), TurnHalted(reason)])
    with database.write() as connection:
        if schedules.advance(connection, schedule, schedule.next, session):
            facts = {"private": schedule.private, "schedule": schedule.id}
            add_session(connection, session, schedule.workspace, title, **facts)
            add_entries(connection, session, 0, entries)
            notify(connection, session, "failure", reason, "schedule")


def _request(database: Database, schedule: schedules.Schedule) -> UserMessage:
    message = Message("user", (Text(schedule.task),))
    sources = _sources(database, schedule)
    return UserMessage(message, sources, origin="schedule", attended=False, quiet=schedule.quiet)


def _mode(database: Database, schedule: schedules.Schedule, default: Mode) -> Mode:
    """A model cannot get out of its mode by scheduling the work."""
    if not schedule.made_by:
        return default
    entries = load_entries(database, schedule.made_by)
    naming = (
        position
        for position, entry in enumerate(entries)
        if isinstance(entry, ToolFinished) and schedule.id in entry.result.text
    )
    # The first result that names it is the one that made it, unless a crash came before that.
    return modes.recorded(entries[: next(naming, end_of_last_proposal(entries))])


def _sources(database: Database, schedule: schedules.Schedule) -> Sources:
    """A task that the agent scheduled is in a model's words."""
    if not (maker := schedule.made_by):
        return Sources()
    return Sources(quoted=((maker, end_of_last_proposal(load_entries(database, maker))),))


async def _take_up(manager: SessionManager, info: SessionInfo) -> None:
    if known := manager.runners.get(info.id):
        is_resting = known.fault and time.monotonic() - known.last_used < _AFTER_A_FAULT_SECONDS
        if is_resting or known.is_running:
            return
    services = manager.services
    can_join = services.executor.can_join(info)
    if services.is_replica:
        # Following every turn, so that whoever subscribes here is shown all of a reply.
        follower = manager.runner(info.id).follower
        await follower.start()
        try:
            await manager.runner(info.id).refuse_if_led_elsewhere()
        except Conflict:
            return
        can_join |= follower.is_following
    if not can_join and await manager.store.reading(services.has_holder, info):
        return
    runner = manager.runner(info.id)
    with suppress(Conflict):  # Another process was quicker.
        try:
            if info.active not in ("", os.environ.get(DISABLE, "").strip()):
                raise UsageError(f"The turn began with a {DISABLE} that the daemon lacks.")
            goes_on = await runner.take_up(info, 0 if info.schedule else GRACE_SECONDS)
            if goes_on and not (can_join or info.schedule):
                log.info("Session %s was cut short, and goes on.", info.id)
        except (Conflict, StoreError):
            raise
        except (BylineError, OSError) as error:
            log.warning("Session %s cannot go on. %s", info.id, describe(error))
            await runner.give_up(describe(error))
