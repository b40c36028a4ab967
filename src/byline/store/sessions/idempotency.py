"""The API's retry keys, each with the reply that its first request got."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, delete, insert, select, update

from byline.core.conversation import timestamp
from byline.core.errors import Conflict, UsageError
from byline.core.system.liveness import Liveness
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.locks import lock
from byline.store.db.tables import idempotency_keys as keys
from byline.store.db.tables import sessions

_LOCK = "retry keys"
_KEPT = timedelta(hours=24)


class KeyReused(UsageError):
    """The key was first used for another request."""


class KeyInUse(Conflict):
    """Another process is still serving the key's first request."""


class OutcomeUnknown(Conflict):
    """The key's first request was cut short, perhaps after it had changed something."""


def claim(
    database: Database, liveness: Liveness, key: str, fingerprint: str, session: str | None
) -> str | None:
    """The reply that the key already has, or None if the caller is to make the change now.

    The caller must not be serving the same key already.
    """
    with database.write(_LOCK) as connection:
        purge(Driver.within(database, connection), datetime.now(UTC))
        row = connection.execute(select(keys).where(keys.c.key == key)).first()
        if row is None:
            facts = {"process": liveness.name, "session": _whole_id(connection, session)}
            connection.execute(
                insert(keys).values(key=key, fingerprint=fingerprint, created=timestamp(), **facts)
            )
            return None
    if row.fingerprint != fingerprint:
        raise KeyReused("That Idempotency-Key was used for another request. Make a new one.")
    if row.reply is not None:
        return str(row.reply)
    if row.process not in (None, liveness.name) and liveness.is_alive(row.process):
        raise KeyInUse("The first request with that Idempotency-Key is still under way.")
    raise OutcomeUnknown(
        "The first request with that Idempotency-Key was cut short, and may have taken effect. "
        "Check, and if it did not, send it with a new key."
    )


def finish(database: Database, key: str, reply: str, new_session: str | None) -> None:
    facts = {"reply": reply} | ({"session": new_session} if new_session else {})
    with database.write(_LOCK) as connection:
        connection.execute(update(keys).where(keys.c.key == key).values(process=None, **facts))


def release(database: Database, key: str) -> None:
    """For a request that changed nothing, so that the key can be used again."""
    with database.write(_LOCK) as connection:
        connection.execute(delete(keys).where(keys.c.key == key))


def abandon(database: Database, key: str) -> None:
    """For a request that failed part of the way through."""
    with database.write(_LOCK) as connection:
        connection.execute(update(keys).where(keys.c.key == key).values(process=None))


def purge(driver: Driver, now: datetime) -> None:
    lock(driver, _LOCK)
    driver.run("DELETE FROM idempotency_keys WHERE created < ?", timestamp(now - _KEPT))


def _whole_id(connection: Connection, prefix: str | None) -> str | None:
    if prefix is None:
        return None
    matches = sessions.c.id.startswith(prefix.lower(), autoescape=True)
    found: str | None = connection.scalar(select(sessions.c.id).where(matches).limit(1))
    return found
