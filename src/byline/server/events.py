"""What a session's event stream carries, which is part of the public interface."""

from msgspec import Struct

from byline.core.conversation import Receipt
from byline.core.conversation.approval import Answer, Approval


class _Event(Struct, frozen=True):
    session: str


class CallInfo(Struct, frozen=True):
    id: str
    name: str
    arguments: str


class ReasoningInfo(Struct, frozen=True):
    form: str
    text: str


# These stand for entries of the transcript, and so they last.


class MessageEvent(_Event, frozen=True, tag="message"):
    text: str
    attachments: tuple[str, ...]
    steers: bool


class ReplyEvent(_Event, frozen=True, tag="reply"):
    text: str
    calls: list[CallInfo]
    reasoning: list[ReasoningInfo]
    receipt: str


class ResultEvent(_Event, frozen=True, tag="result"):
    call: CallInfo
    text: str
    is_error: bool
    files: tuple[str, ...]


class SubagentEvent(_Event, frozen=True, tag="subagent"):
    call: CallInfo
    child: str


class ModelEvent(_Event, frozen=True, tag="model"):
    model: str | None


class SummaryEvent(_Event, frozen=True, tag="summary"):
    text: str
    receipt: str


class NoteEvent(_Event, frozen=True, tag="note"):
    text: str


class HaltEvent(_Event, frozen=True, tag="halt"):
    reason: str
    partial: str
    receipt: str | None
    by_user: bool


class ResumedEvent(_Event, frozen=True, tag="resumed"):
    pass


# These are sent only while they are news.


class StatusEvent(_Event, frozen=True, tag="status"):
    running: bool


class CallingEvent(_Event, frozen=True, tag="calling"):
    receipt: Receipt


class TextEvent(_Event, frozen=True, tag="text"):
    text: str


class ThinkingEvent(_Event, frozen=True, tag="thinking"):
    text: str


class ProgressEvent(_Event, frozen=True, tag="progress"):
    label: str
    done: int = 0
    total: int = 0
    unit: str = "steps"


class ToolEvent(_Event, frozen=True, tag="tool"):
    call: CallInfo


class NoticeEvent(_Event, frozen=True, tag="notice"):
    text: str
    is_warning: bool = False


class ApprovalEvent(_Event, frozen=True, tag="approval"):
    approval: Approval


class DecidedEvent(_Event, frozen=True, tag="decided"):
    approval: str
    answer: Answer


SessionEvent = (
    MessageEvent
    | ReplyEvent
    | ResultEvent
    | SubagentEvent
    | ModelEvent
    | SummaryEvent
    | NoteEvent
    | HaltEvent
    | ResumedEvent
    | StatusEvent
    | CallingEvent
    | TextEvent
    | ThinkingEvent
    | ProgressEvent
    | ToolEvent
    | NoticeEvent
    | ApprovalEvent
    | DecidedEvent
)
