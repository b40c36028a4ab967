"""What a session's event stream carries, which is part of the public interface."""

from collections.abc import Sequence

from msgspec import Struct

from byline.agent.camera import FrameSource
from byline.agent.details import Details, RefusedHost
from byline.core.conversation import FailureKind, Receipt
from byline.core.conversation.approval import Answer, Approval, ApprovalDecision, Origin
from byline.core.mode import Mode
from byline.core.tool_kind import ToolKind


class _Event(Struct, frozen=True):
    session: str


class CallInfo(Struct, frozen=True):
    """A tool call."""

    id: str
    name: str
    arguments: str
    summary: str  # One line on what the call is about.
    kind: ToolKind = "other"
    path: str | None = None  # That it names, as the model wrote it.


class BlobInfo(Struct, frozen=True):
    """An image, a document or a recording, whose bytes are at /api/sessions/ID/blobs/DIGEST."""

    digest: str
    media_type: str


class ReasoningInfo(Struct, frozen=True):
    """A piece of a model's reasoning, as far as it can be read."""

    form: str
    text: str


# These stand for entries of the transcript, and so they last.


class MessageEvent(_Event, frozen=True, tag="message"):
    """The user said something."""

    text: str
    attachments: tuple[str, ...]
    steers: bool
    origin: Origin | None = None
    blobs: tuple[BlobInfo, ...] = ()
    heard_by: tuple[str, ...] = ()  # The receipts of its transcriptions.
    shown: tuple[FrameSource, ...] = ()  # Where each of the last of `blobs` came from.
    recording: BlobInfo | None = None


class ReplyEvent(_Event, frozen=True, tag="reply"):
    """A model replied."""

    text: str
    calls: list[CallInfo]
    reasoning: list[ReasoningInfo]
    receipt: str


class ResultEvent(_Event, frozen=True, tag="result"):
    """A tool call ended."""

    call: CallInfo
    text: str
    is_error: bool
    files: tuple[str, ...]
    details: Details | None = None
    blobs: tuple[BlobInfo, ...] = ()
    seconds: float = 0
    refused: tuple[RefusedHost, ...] = ()


class SubagentEvent(_Event, frozen=True, tag="subagent"):
    """A subagent was started."""

    call: CallInfo
    child: str


class ModelEvent(_Event, frozen=True, tag="model"):
    """Another model was chosen."""

    model: str | None


class ModeEvent(_Event, frozen=True, tag="mode"):
    """Another mode was chosen."""

    mode: Mode


class SummaryEvent(_Event, frozen=True, tag="summary"):
    """The earlier conversation was summarised."""

    text: str
    receipt: str


class NoteEvent(_Event, frozen=True, tag="note"):
    """The model was told of something that the user did."""

    text: str


class SpokenEvent(_Event, frozen=True, tag="spoken"):
    """The latest answer was read aloud."""

    receipts: tuple[str, ...]
    heard: str | None  # All that was played, if the user interrupted.


class RetryEvent(_Event, frozen=True, tag="retry"):
    """An attempt at a call failed, and another will follow. Its text is no part of the answer."""

    failure: FailureKind
    reason: str
    attempt: int
    attempts: int
    until: str
    dropped: bool  # Some of its text had been sent.
    receipt: str | None


class HaltEvent(_Event, frozen=True, tag="halt"):
    """The turn ended without a whole answer."""

    reason: str
    partial: str
    receipt: str | None
    by_user: bool


class ResumedEvent(_Event, frozen=True, tag="resumed"):
    """A stopped turn was taken up again."""


class ApprovalRequestedEvent(_Event, frozen=True, tag="approval_requested"):
    """The record of a question, which may have been answered since."""

    approval: Approval
    call: CallInfo | None


class ApprovalDecidedEvent(_Event, frozen=True, tag="approval_decided"):
    """The record of an answer."""

    approval: str
    decision: ApprovalDecision


# These are sent only while they are news.


class StatusEvent(_Event, frozen=True, tag="status"):
    """A turn began or ended."""

    running: bool


class CallingEvent(_Event, frozen=True, tag="calling"):
    """A request is leaving for a model."""

    receipt: Receipt


class WaitingEvent(_Event, frozen=True, tag="waiting"):
    """The agent is waiting to make attempt number `attempt` at a call."""

    failure: FailureKind
    reason: str
    attempt: int
    attempts: int
    until: str


class TextEvent(_Event, frozen=True, tag="text"):
    """The next piece of a reply."""

    text: str


class ThinkingEvent(_Event, frozen=True, tag="thinking"):
    """The next piece of a model's reasoning."""

    text: str


class ProgressEvent(_Event, frozen=True, tag="progress"):
    """How far something slow has got."""

    label: str
    done: int = 0
    total: int = 0
    unit: str = "steps"


class ToolEvent(_Event, frozen=True, tag="tool"):
    """A tool call is about to run."""

    call: CallInfo


class OutputEvent(_Event, frozen=True, tag="output"):
    """The latest that a running command has printed. A flood is cut to its end."""

    call_id: str
    text: str


class NoticeEvent(_Event, frozen=True, tag="notice"):
    """Something that the user should know."""

    text: str
    is_warning: bool = False


class ApprovalEvent(_Event, frozen=True, tag="approval"):
    """A question that is waiting for an answer now."""

    approval: Approval


class DecidedEvent(_Event, frozen=True, tag="decided"):
    """That question no longer waits."""

    approval: str
    answer: Answer


SessionEvent = (
    MessageEvent
    | ReplyEvent
    | ResultEvent
    | SubagentEvent
    | ModelEvent
    | ModeEvent
    | SummaryEvent
    | NoteEvent
    | SpokenEvent
    | RetryEvent
    | HaltEvent
    | ResumedEvent
    | ApprovalRequestedEvent
    | ApprovalDecidedEvent
    | StatusEvent
    | CallingEvent
    | WaitingEvent
    | TextEvent
    | ThinkingEvent
    | ProgressEvent
    | ToolEvent
    | OutputEvent
    | NoticeEvent
    | ApprovalEvent
    | DecidedEvent
)


class Appended(Struct, frozen=True, tag="appended"):
    """A transcript has grown from `start` to `length`. Subscribers are sent only its events."""

    session: str
    start: int
    length: int
    events: Sequence[tuple[int, SessionEvent]] = ()
