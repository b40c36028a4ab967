"""One model response, as a reader found it in a log."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct

from byline.llm.fingerprints import Judgement, Marks, NameClaim
from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.samples import Sample

_LONGEST_NAME = 200
# Bedrock names a model by an address that holds it.
_AWS_ACCOUNT = re.compile(r"(?<=:)\d{12}(?=:)")
_LATEST_SECONDS = 10**11


class Response(Struct):
    """One model response in a log: where it is, what it claims to be, and its marks."""

    line: int  # In a database, the row.
    session: str | None
    id: str | None
    claims: tuple[NameClaim, ...]
    marks: Marks
    time: Any = None  # As the log wrote it.
    parent: str | None = None
    subagent: bool = False
    judgement: Judgement | None = None  # If the log already holds one.
    repeats: bool = False  # Other files may hold it too, under the same id.
    key: int | None = None  # A hash of what its copies share, where the id will not do.
    inherited: bool = False  # It is a fork's copy of an earlier session's response.
    origin: str | None = None  # That session, if the fork names it.
    claim_is_latest: bool = False  # The log keeps only the model that its session chose last.
    # Its texts and billed tokens, if the log has both. It is called for few responses of a big log.
    sample: Callable[[], Sample] | None = None
    hides_reasoning: bool = False  # The log drops the provider's count of reasoning tokens.
    measurement: Measurement | None = None  # If the log already holds one.
    lane: str | None = None  # Who was called, if the log says: a provider's id or a host's name.
    asked: str | None = None  # The name that was asked for, if that is not the first claim.
    forms: tuple[str, ...] | None = None  # Of its reasoning, once it has been examined.

    @property
    def claimed(self) -> str | None:
        return self.claims[0].name if self.claims else None

    def shrink(self) -> None:
        """Lets go of its text, and of the marks that only examining needs."""
        self.sample = None
        self.time = self.time if isinstance(self.time, str | int | float) else None
        self.marks = Marks(call_ids=self.marks.call_ids[:1], reported=self.marks.reported)


def claiming(name: Any, other: Any = None) -> tuple[NameClaim, ...]:
    return _claims(name if type(name) is str else "", other if type(other) is str else "")


@lru_cache(maxsize=1024)
def _claims(*names: str) -> tuple[NameClaim, ...]:
    shown = (_AWS_ACCOUNT.sub("*", name[:_LONGEST_NAME]) for name in names if name)
    return tuple(map(NameClaim, dict.fromkeys(shown)))


def label(value: Any) -> str | None:
    """An id, whether the log wrote it as text or as a number."""
    return str(value)[:_LONGEST_NAME] or None if type(value) in (str, int) else None


def when(written: Any) -> datetime | None:
    """From ISO 8601, or from a count since 1970 in any unit. A time with no zone is in UTC."""
    try:
        if isinstance(written, str) and not written.replace(".", "").isdigit():
            moment = datetime.fromisoformat(written)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        count = float(written)
        for _ in range(3):
            if count > _LATEST_SECONDS:
                count /= 1000
        return datetime.fromtimestamp(count, UTC) if count > 0 else None
    except (ValueError, TypeError, OverflowError, OSError):
        return None


def seconds(written: Any) -> float:
    return moment.timestamp() if (moment := when(written)) else 0
