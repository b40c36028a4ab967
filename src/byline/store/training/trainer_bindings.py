"""The tokens and sessions whose calls go to a trainer's own server: the table `pointers`."""

from collections.abc import Sequence

from msgspec import Struct

from byline.core.conversation import timestamp
from byline.store.db.driver import Driver

_BINDINGS = "SELECT subject, model, version, since FROM pointers"
_BIND = """
INSERT INTO pointers (subject, model, version, since) VALUES (?, ?, ?, ?) ON CONFLICT (subject)
DO UPDATE SET model = excluded.model, version = excluded.version, since = excluded.since
"""


class TrainerBinding(Struct, frozen=True):
    """A token or session whose calls go to a trainer's server."""

    subject: str  # As for consent.
    model: str
    version: str | None  # The user's name for the policy's weights.
    since: str


def bind(driver: Driver, subject: str, model: str, version: str | None) -> None:
    earlier = find_binding(driver, [subject])
    # The same server, with a new version of the policy, has been shown what came before.
    is_same_lane = earlier and earlier.model.partition("/")[0] == model.partition("/")[0]
    since = earlier.since if earlier and is_same_lane else timestamp()
    driver.run(_BIND, subject, model, version, since)


def unbind(driver: Driver, subject: str) -> bool:
    return bool(driver.run("DELETE FROM pointers WHERE subject = ? RETURNING 1", subject))


def list_bindings(driver: Driver) -> list[TrainerBinding]:
    return [TrainerBinding(*row) for row in driver.run(f"{_BINDINGS} ORDER BY since")]


def find_binding(driver: Driver, subjects: Sequence[str]) -> TrainerBinding | None:
    """The binding of the narrowest subject, which is the last."""
    found = (
        TrainerBinding(*row) for row in driver.run_in(f"{_BINDINGS} WHERE subject IN", subjects)
    )
    return max(found, key=lambda it: subjects.index(it.subject), default=None)
