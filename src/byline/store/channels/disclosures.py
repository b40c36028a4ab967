"""What of each conversation has passed through a channel, for `seen`."""

from typing import NamedTuple

from byline.store.channels.erasure import DELETED
from byline.store.db.driver import Driver

_SENT = """
SELECT channel, session, tried, kind, position, path, digest FROM channel_outbox
WHERE tried IS NOT NULL AND position IS NOT NULL ORDER BY tried
"""
_RECEIVED = "SELECT channel, session, handled FROM channel_inbox WHERE session IS NOT NULL"
_DELETED = "SELECT account, sent FROM account_log WHERE kind = 'channel' AND action = ?"


class Disclosure(NamedTuple):
    """A message that may have left, whatever became of it, or one that the user sent."""

    channel: str
    session: str
    time: str
    kind: str = "received"
    position: int = 0  # The transcript's length then. It is not known for one that was received.
    path: str | None = None
    digest: str | None = None


def disclosures(driver: Driver) -> list[Disclosure]:
    """The oldest first."""
    rows = (*driver.run(_SENT), *driver.run(_RECEIVED))
    return sorted((Disclosure(*row) for row in rows), key=lambda it: it.time)


def services(driver: Driver) -> list[tuple[str, str]]:
    """Each channel that has ever had a message, with its kind."""
    return driver.run("SELECT DISTINCT channel, service FROM channel_outbox")


def deleted_counts(driver: Driver) -> list[tuple[str, int]]:
    """Of the messages whose conversations are gone. A channel may have several."""
    return [(channel, int(count)) for channel, count in driver.run(_DELETED, DELETED)]
