"""Each time that consent was given or taken back. It only grows, since the past matters too."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from byline.core.conversation import timestamp
from byline.llm.training_policy.consent import Consent, ConsentRecord
from byline.store.db.driver import Driver

_RECORDS = "SELECT subject, time, granted FROM consents"
_ADD = "INSERT INTO consents (subject, time, granted) VALUES (?, ?, ?)"
_AHEAD = "FROM consents WHERE granted AND time > ?"


def say(driver: Driver, subject: str, granted: bool) -> None:
    now = datetime.now(UTC)
    if not granted:  # A yes from when the clock was ahead would come after this no, and undo it.
        ahead = driver.run(f"SELECT DISTINCT subject {_AHEAD}", timestamp(now))
        driver.run(f"DELETE {_AHEAD}", timestamp(now))
        before = timestamp(now - timedelta(microseconds=1))
        driver.run_each(_ADD, [(it, before, True) for (it,) in ahead])
    driver.run(_ADD, subject, timestamp(now), granted)


def said(driver: Driver, subjects: Collection[str] | None = None) -> dict[str, list[ConsentRecord]]:
    rows = (
        driver.run(_RECORDS)
        if subjects is None
        else driver.run_in(f"{_RECORDS} WHERE subject IN", subjects)
    )
    records = defaultdict(list)
    for subject, time, granted in sorted(rows):
        records[subject].append(ConsentRecord(time, bool(granted)))
    return dict(records)


def consent_of(driver: Driver, subjects: Sequence[str]) -> Consent:
    return Consent(subjects, said(driver, subjects))
