"""Tasks that the daemon is to start at set times."""

import msgspec
from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, delete, insert, select, update

from byline.core.errors import NotFound
from byline.store.db.database import Database
from byline.store.db.tables import schedules


class Schedule(Struct, frozen=True):
    """A task, and when it is next due."""

    id: str
    task: str
    workspace: str
    model: str | None
    private: bool
    cron: str | None  # None for one that runs once.
    zone: str
    next: str | None  # None once it has run for the last time.
    made_by: str | None = None  # The session whose agent asked for it.
    last_session: str | None = None
    quiet: bool = False  # A run that has nothing to report puts nothing in the inbox.
    probe: bool = False  # It probes `model`, and starts no session. It has no workspace.


def add_schedule(database: Database, schedule: Schedule) -> None:
    with database.write() as connection:
        connection.execute(insert(schedules), asdict(schedule))


def list_schedules(database: Database) -> list[Schedule]:
    with database.read() as connection:
        rows = connection.execute(select(schedules).order_by(schedules.c.next))
        return [msgspec.convert(row, Schedule, from_attributes=True) for row in rows]


def remove_schedule(database: Database, schedule: str) -> None:
    with database.write() as connection:
        found = connection.execute(delete(schedules).where(schedules.c.id == schedule.lower()))
        if not found.rowcount:
            raise NotFound(f"There is no schedule {schedule!r}. See `byline schedules`.")


def reschedule(database: Database, schedule: Schedule, then: str) -> None:
    with database.write() as connection:
        advance(connection, schedule, then, schedule.last_session)


def advance(connection: Connection, due: Schedule, then: str | None, session: str | None) -> bool:
    """False if this run has been taken already, or the schedule removed."""
    unchanged = update(schedules).where(schedules.c.id == due.id, schedules.c.next == due.next)
    # A run that cannot start stays due, and is told from the next by its session.
    unchanged = unchanged.where(schedules.c.last_session == due.last_session)
    return bool(connection.execute(unchanged.values(next=then, last_session=session)).rowcount)
