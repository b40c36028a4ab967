"""The record of one attempt to call a model. Its JSON is part of the public interface."""

from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec import Struct

from byline.core.conversation.failure import FailureKind
from byline.core.conversation.messages import Usage

Status = Literal["open", "ok", "error", "cancelled", "interrupted", "refused"]
Purpose = Literal["main", "subagent", "summary"]
Copy = Literal["shadow", "replay"]  # A call whose reply is only there to be compared.
Check = Literal["check", "probe"]  # Made up by `doctor --live` or `probe`, with no session.
SpeechPurpose = Literal["transcription", "synthesis"]

UNSEEN_IMAGES = "left out images, which the model cannot see"  # A change that others look for.


class Receipt(Struct, frozen=True, kw_only=True):
    """The record of one attempt at a call: which model, why, what changed and what it cost."""

    id: str
    time: str
    session: str | None = None
    parent_session: str | None = None
    token: str | None = None  # The name of an outside client's token.
    purpose: Purpose | Copy | Check | SpeechPurpose = "main"
    copies: str | None = None  # The receipt of the call that a shadow or a replay repeats.
    position: int | None = None  # How many entries the session's transcript had.
    requested: str
    lane: str
    model: str  # LANE/ID
    reported: str | None = None
    reason: str
    policy: str | None = None  # The version of the settings that routed it.
    rule: int | None = None  # The number of the route's rule that applied.
    experiment: str | None = None
    arm: str | None = None  # The conversation's, even if a fallback answered.
    conversation: str | None = None  # What the experiment counts as one.
    changes: tuple[str, ...] = ()
    status: Status = "open"
    usage: Usage = Usage()
    cost: float | None = None  # US dollars
    # What the reply's fingerprints say of `model`. The verdict is None if there was no whole reply.
    verdict: str | None = None
    family: str | None = None
    host: str | None = None
    evidence: tuple[str, ...] = ()
    # Counted only in an experiment or a replay:
    tool_calls: int | None = None
    invalid_tool_calls: int | None = None
    first_token_ms: int | None = None
    duration_ms: int | None = None
    error_kind: FailureKind | None = None
    error: str | None = None


def timestamp(moment: datetime | None = None) -> str:
    """ISO 8601 in UTC at a fixed width, so that the order of the text is the order in time."""
    if moment is None:
        moment = datetime.now(UTC)
        if moment.microsecond:  # msgspec is far quicker, but would leave out a fraction of zero.
            return str(msgspec.to_builtins(moment))
    return moment.astimezone(UTC).isoformat("T", "microseconds").replace("+00:00", "Z")
