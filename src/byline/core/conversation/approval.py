"""A question that only the user can answer, and its answer. Both are a storage format."""

from typing import Any, Literal

from msgspec import Struct

# Where a message or an answer came from.
Origin = Literal["terminal", "page", "api", "editor", "schedule", "voice", "channel"]
Answer = Literal["no", "once", "session", "always"]
FieldValue = str | bool | int | float | list[str]


class Approval(Struct, frozen=True):
    """A request to allow one deed."""

    id: str
    kind: str
    subject: str  # What a lasting answer covers.
    question: str  # It may quote a model.
    answers: tuple[Answer, ...]
    details: dict[str, Any]  # The deed, in fields that its kind defines.
    digest: str  # Of the kind and the details. A yes holds for nothing else.
    requested: str
    expires: str


class ApprovalDecision(Struct, frozen=True, omit_defaults=True):
    """An answer and where it came from, or else why there was none."""

    answer: Answer
    by: Origin | Literal["grant", "nobody", "expiry", "withdrawal"]
    values: dict[str, FieldValue] | None = None  # What was filled in, if there was a form.

    @property
    def allows(self) -> bool:
        return self.answer != "no"

    @property
    def in_words(self) -> str:
        return _NO_ANSWER.get(self.by) or _ANSWERS[self.answer]


GRANTED = ApprovalDecision("session", "grant")
UNATTENDED = ApprovalDecision("no", "nobody")
EXPIRED = ApprovalDecision("no", "expiry")
WITHDRAWN = ApprovalDecision("no", "withdrawal")

_ANSWERS = {
    "no": "Denied",
    "once": "Allowed once",
    "session": "Allowed for this session",
    "always": "Always allowed",
}
_NO_ANSWER = {
    "nobody": "Nobody was there to ask",
    "expiry": "Not answered in time",
    "withdrawal": "Withdrawn",
}
