"""What lanes serve, for the page, the API and the command line."""

from collections.abc import Iterable

from byline.core.config import Home, Settings
from byline.core.errors import UsageError
from byline.core.text import plural
from byline.llm.fingerprints import Rules
from byline.llm.fingerprints.lane_verdict import LaneVerdict
from byline.llm.fingerprints.loading import load_rules
from byline.llm.fingerprints.rules import built_in
from byline.store import Database
from byline.store.ledger.doubts import Doubts
from byline.store.ledger.lane_alerts import alert, in_words
from byline.store.ledger.lane_verdicts import (
    ConversationVerdict,
    conversation_verdicts,
    lane_verdicts,
)


def served(
    database: Database, home: Home, settings: Settings, models: Iterable[str] | None = None
) -> list[LaneVerdict]:
    return database.query(lane_verdicts, settings, _rules(home), models)


def served_in(
    database: Database, home: Home, settings: Settings, session: str, token: str | None = None
) -> list[ConversationVerdict]:
    return database.query(conversation_verdicts, settings, _rules(home), session, token)


def warnings_under_bylines(
    database: Database, home: Home, settings: Settings, session: str, doubts: Doubts
) -> list[str]:
    """What pooled evidence holds against a turn's models, on their lanes or else in its session.

    A mismatch in the session is in its own answer's byline.
    """
    lanes = [it for it in served(database, home, settings, doubts.on_lanes) if it.warnings]
    found = [in_words(it.model, warning) for it in lanes for warning in it.warnings]
    if rest := set(doubts.in_session) - {it.model for it in lanes}:
        found += (
            f"{it.model}, in this conversation: {it.sentence}"
            for it in served_in(database, home, settings, session)
            if it.model in rest and it.warns and it.verdict != "mismatch"
        )
    return found


def review(database: Database, home: Home, settings: Settings, models: Iterable[str]) -> None:
    """As a proxy does after new counts, so that the inbox and later bylines have any warning."""
    for verdict in served(database, home, settings, models):
        alert(database, verdict)


def basis_in_words(verdict: LaneVerdict) -> str:
    examined = f"{verdict.examined:,} of {plural(verdict.calls, 'call')} examined"
    return f"{examined}, {verdict.counted:,} with token counts"


def _rules(home: Home) -> Rules:
    """Those that a proxy uses, which logs why if the user's own cannot be read."""
    try:
        return load_rules(home)
    except UsageError:
        return built_in()
