"""Each version of the settings that has routed a call."""

import msgspec
from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.conversation import timestamp
from byline.core.system.steady_clock import latest_plausible
from byline.llm.providers.wire import dumps
from byline.store.db.driver import Driver

_KEEP = "INSERT INTO policies (version, time, settings) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
_LAST_USED = """
SELECT p.settings FROM ledger l JOIN policies p ON p.version = l.policy
WHERE l.time <= ? ORDER BY l.time DESC LIMIT 1
"""


def keep(driver: Driver, settings: Settings) -> None:
    # A header's value may be a secret.
    lanes = {
        name: replace(lane, headers=dict.fromkeys(lane.headers, "[withheld]"))
        for name, lane in settings.lanes.items()
    }
    driver.run(_KEEP, settings.version, timestamp(), dumps(replace(settings, lanes=lanes)))


def find(driver: Driver, version: str | None) -> Settings | None:
    rows = driver.run("SELECT settings FROM policies WHERE version = ?", version)
    return msgspec.json.decode(rows[0][0], type=Settings) if rows else None


def every(driver: Driver) -> dict[str, Settings]:
    rows = driver.run("SELECT version, settings FROM policies")
    return {version: msgspec.json.decode(text, type=Settings) for version, text in rows}


def first_day(driver: Driver) -> str:
    """Every call since this day has had its settings kept. With none kept, it is after all days."""
    ((time,),) = driver.run("SELECT min(time) FROM policies")
    return str(time or "9")[:10]


def last_used(driver: Driver) -> Settings | None:
    rows = driver.run(_LAST_USED, timestamp(latest_plausible()))
    return msgspec.json.decode(rows[0][0], type=Settings) if rows else None
