"""Telling the user once about what a lane serves, however many proxies find it."""

from sqlalchemy import Connection

from byline.core.conversation import timestamp
from byline.llm.fingerprints.lane_verdict import LaneVerdict, LaneWarning, alert_keys
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.ledger.doubts import MAKER
from byline.store.sessions.notifications import NewNotification, add_notification

_ADD = "INSERT INTO lane_alerts (model, key, time) VALUES (?, ?, ?)"
_OPENINGS = {
    "changed": "has changed what it serves",
    "mixed": "seems to mix models",
    "disagrees": "disagrees with its name",
    "overbilled": "may be overbilling",
    "probe": "has a finding from a probe",
}


def alert(database: Database, verdict: LaneVerdict) -> list[LaneWarning]:
    """Puts the warnings that are news in the inbox, as one item, and returns them."""
    keys = {key for it in verdict.warnings for key in alert_keys(verdict, it)}
    keys.update(MAKER + it for it in verdict.makers)
    if keys <= database.query(_known, verdict.model):  # Nearly always, so no lock is taken.
        return []
    with database.write() as connection:
        driver = Driver.within(database, connection)
        fresh = keys - _known(driver, verdict.model)
        driver.run_each(_ADD, [(verdict.model, key, timestamp()) for key in fresh])
        if news := [it for it in verdict.warnings if fresh.intersection(alert_keys(verdict, it))]:
            _notify(connection, verdict.model, news)
    return news


def in_words(model: str, warning: LaneWarning) -> str:
    return f"{model} {_OPENINGS[warning.kind]}. {warning.text}"


def makers_seen(driver: Driver) -> list[tuple[str, str]]:
    """Each model, with each family that its evidence has pointed to."""
    rows = driver.run("SELECT model, key FROM lane_alerts WHERE key LIKE ?", f"{MAKER}%")
    return [(model, key.removeprefix(MAKER)) for model, key in rows]


def _known(driver: Driver, model: str) -> set[str]:
    return {key for (key,) in driver.run("SELECT key FROM lane_alerts WHERE model = ?", model)}


def _notify(connection: Connection, model: str, news: list[LaneWarning]) -> None:
    text = "\n".join(in_words(model, it) for it in news)
    new = NewNotification(
        kind="warning", session="", position=0, private=False, title=model, text=text
    )
    add_notification(connection, new)
