"""Schedules as they are listed: their times in words, and how each last run went."""

from typing import Literal

from msgspec.structs import asdict

from byline.agent import transcript, unattended
from byline.agent.session import load_entries
from byline.core.errors import NotFound
from byline.core.system.timetable import cron_in_words
from byline.store import Database, StoreError
from byline.store.ledger.probes import last_of_schedule
from byline.store.sessions.records import find_session
from byline.store.sessions.schedules import Schedule, list_schedules

Outcome = Literal["running", "waiting", "done", "quiet", "failed", "stopped"]


class ScheduleStatus(Schedule, frozen=True):
    """A schedule, and what came of its last run."""

    repeats: str | None = None  # `cron` in words.
    last_outcome: Outcome | None = None  # "quiet" if it had nothing to report.
    last_error: str | None = None


def schedule_statuses(database: Database) -> list[ScheduleStatus]:
    return [status_of(database, schedule) for schedule in list_schedules(database)]


def status_of(database: Database, schedule: Schedule) -> ScheduleStatus:
    outcome: Outcome | None = None
    error = None
    try:
        if schedule.probe:
            outcome, error = _probe_outcome(database, schedule.id)
        elif schedule.last_session:
            outcome, error = _outcome(database, schedule.last_session)
    except NotFound:  # Its conversation has been deleted.
        pass
    except StoreError as unreadable:
        outcome, error = "failed", str(unreadable)
    repeats = cron_in_words(schedule.cron) if schedule.cron else None
    return ScheduleStatus(
        **asdict(schedule), repeats=repeats, last_outcome=outcome, last_error=error
    )


def _probe_outcome(database: Database, schedule: str) -> tuple[Outcome | None, str | None]:
    if not (last := last_of_schedule(database, schedule)):
        return None, None
    if last.outcome == "failed":
        return "failed", last.sentence
    return "done" if last.finding else "quiet", None


def _outcome(database: Database, session: str) -> tuple[Outcome, str | None]:
    entries = load_entries(database, find_session(database, session).id)
    requests = [position for position, it in enumerate(entries) if transcript.is_request(it)]
    if len(requests) > 1:  # The user has gone on with the conversation, which is not the run.
        entries = entries[: requests[1]]
    if not transcript.is_over(entries):
        if len(requests) > 1:
            return "stopped", None
        return "waiting" if transcript.open_approval(entries) else "running", None
    if halted := transcript.answer(entries)[1]:
        return ("stopped", None) if halted.by_user else ("failed", halted.reason)
    return "quiet" if unattended.has_nothing_to_report(entries) else "done", None
