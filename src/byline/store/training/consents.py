"""Each time that consent was given or taken back. It only grows, since the past matters too."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from byline.core.conversation import timestamp
from byline.llm.training_policy.consent import Consent, ConsentRecord
from byline.store.db.driver import Driver

_RECORDS = "SELECT subject, time, granted FROM consents"


def say(driver: Driver, subject: str, granted: bool) -> None:
    statement = "INSERT INTO consents (subject, time, granted) VALUES (?, ?, ?)"
    driver.run(statement, subject, timestamp(), granted)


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
