"""Setting consent and summing it up, for the page and the terminal."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from byline.core.config import Home, Settings
from byline.evals.training.subjects import consent_for, name_subjects, subjects_for
from byline.llm.training_policy.consent import EVERYONE, MAIL, Consent, of_session
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.sessions.records import lineage, list_sessions
from byline.store.training import answers, client_turns, consents

if TYPE_CHECKING:
    from byline.evals.training.export import Totals
    from byline.evals.training.formats import RowOrHeldBack

Named = tuple[str | None, str | None]  # A token's name and a session's id. Neither is everyone.


class ConsentSetting(NamedTuple):
    """What holds for one subject."""

    token: str | None
    session: str | None
    on: bool
    since: str | None


class ConsentSettings(NamedTuple):
    """All that has been set."""

    rows: list[ConsentSetting]  # Everyone first, and then by when each was last set.
    mail: bool
    attempts: int  # Of rollouts, with a consent of their own.


def set_consent(
    database: Database, granted: bool, token: str | None, session: str | None, mail: bool
) -> str:
    """Returns the subject. Turning it off for everyone turns it off for mail too."""
    subjects = [MAIL] if mail else subjects_for(database, token, session, withdrawing=not granted)
    if subjects == [EVERYONE] and not granted:
        subjects.append(MAIL)

    def record(driver: Driver) -> None:
        for subject in subjects:
            consents.say(driver, subject, granted)

    database.change(record)
    return subjects[0]


def without_consent(driver: Driver) -> list[tuple[str, ...]]:
    """The subjects of outside clients' calls whose text is stored, but has lost its consent."""
    said = consents.said(driver)
    return [it for it in client_turns.recorded_subjects(driver) if not Consent(it, said).stands]


def erase(database: Database) -> int:
    """Deletes that text, and counts the calls."""
    erased = database.change(lambda it: client_turns.erase_turns(it, without_consent(it)))
    database.kind.flush()
    return erased


def consent_settings(database: Database) -> ConsentSettings:
    said = database.query(consents.said)
    attempts = {of_session(it.id) for it in list_sessions(database) if it.rollout}
    subjects = sorted(
        {EVERYONE, *said} - attempts - {MAIL},
        key=lambda it: (it != EVERYONE, said.get(it, [])[-1:]),
    )
    rows = [
        ConsentSetting(
            parts["token"],
            parts["session"],
            database.query(consent_for, subject).stands,
            said[subject][-1].time if subject in said else None,
        )
        for subject, parts in zip(subjects, name_subjects(database, subjects), strict=True)
    ]
    standing = sum(Consent([EVERYONE, it], said).stands for it in attempts & said.keys())
    return ConsentSettings(rows, Consent([MAIL], said).stands, standing)


def coverage(home: Home, database: Database, settings: Settings) -> tuple["Totals", Counter[Named]]:
    """What an export would hold now, and how many of its turns come under each subject."""
    from byline.evals.training import summary
    from byline.evals.training.export import Totals
    from byline.evals.training.formats import HeldBack

    receipts: list[str] = []

    def add_up(found: Iterator["RowOrHeldBack"]) -> Totals:
        totals = Totals()
        for outcome in found:
            totals.add(outcome)
            if not isinstance(outcome, HeldBack):
                receipts.extend(it.receipt for it in outcome.replies if it.receipt)
        return totals

    totals = summary.read_outcomes(home, database, settings, "atif", None, add_up)
    return totals, database.query(_by_subject, receipts)


def _by_subject(driver: Driver, receipts: list[str]) -> Counter[Named]:
    turns: Counter[Named] = Counter()
    for (token, session, parent), count in Counter(answers.callers(driver, receipts)).items():
        sessions = {None, session, parent} if token else lineage(driver, session)
        for named in {(None, None), *((token, it) for it in sessions)}:
            turns[named] += count
    return turns
