"""The results of `byline probe`."""

import msgspec
from sqlalchemy import ColumnElement, Connection, func, insert, select

from byline.llm.fingerprints.probing.result import Probe
from byline.store.db.database import Database
from byline.store.db.tables import probes


def add_probe(connection: Connection, probe: Probe) -> None:
    keys = {"id": probe.id, "time": probe.time, "model": probe.model, "schedule": probe.schedule}
    result = msgspec.json.encode(probe).decode()
    connection.execute(insert(probes).values(**keys, outcome=probe.outcome, result=result))


def list_probes(database: Database, model: str | None = None) -> list[Probe]:
    """The oldest first. `model` is LANE/ID."""
    return _select(database, *([_is_of(model)] if model else []))


def latest_probes(database: Database) -> dict[str, Probe]:
    """By LANE/ID, the last probe of each model that did not fail."""
    ended = probes.c.outcome != "failed"
    last = select(func.max(probes.c.time)).where(ended).group_by(probes.c.model)
    return {it.model: it for it in _select(database, ended, probes.c.time.in_(last))}


def last_comparable(database: Database, model: str) -> Probe | None:
    """The last probe of a model that showed how its lane counts."""
    return _last(database, _is_of(model), probes.c.outcome.not_in(("failed", "inconclusive")))


def last_of_schedule(database: Database, schedule: str) -> Probe | None:
    return _last(database, probes.c.schedule == schedule)


def _is_of(model: str) -> ColumnElement[bool]:
    return func.lower(probes.c.model) == func.lower(model)


def _last(database: Database, *conditions: ColumnElement[bool]) -> Probe | None:
    return next(iter(_select(database, *conditions, most=1)), None)


def _select(
    database: Database, *conditions: ColumnElement[bool], most: int | None = None
) -> list[Probe]:
    query = select(probes.c.result).where(*conditions).order_by(probes.c.time.desc()).limit(most)
    with database.read() as connection:
        return [msgspec.json.decode(it, type=Probe) for it in connection.scalars(query)][::-1]
