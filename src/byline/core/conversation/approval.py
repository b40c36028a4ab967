"""A question that only the user can answer."""

from typing import Literal

from msgspec import Struct

Kind = Literal["host", "connector", "lane", "port", "schedule", "command"]
Answer = Literal["no", "once", "session", "always"]


class Approval(Struct, frozen=True):
    id: str
    kind: Kind
    subject: str  # What a lasting answer covers.
    question: str  # It may quote a model.
    answers: tuple[Answer, ...]
