"""What a session's event stream carries, which is part of the public interface."""

from msgspec import Struct

from byline.core.conversation import Receipt
from byline.core.conversation.approval import Answer, Approval


class _Event(Struct, frozen=True):
    session: str


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: str


class Thought(Struct, frozen=True):
    form: str
    text: str


# These stand for entries of the transcript, and so they last.


class Message(_Event, frozen=True, tag="message"):
    text: str
    attachments: tuple[str, ...]
    steers: bool


class Reply(_Event, frozen=True, tag="reply"):
    text: str
    calls: list[Call]
    reasoning: list[Thought]
    receipt: str


class Result(_Event, frozen=True, tag="result"):
    call: Call
    text: str
    is_error: bool
    files: tuple[str, ...]


class Subagent(_Event, frozen=True, tag="subagent"):
    call: Call
    child: str


class Model(_Event, frozen=True, tag="model"):
    model: str | None


class Summarised(_Event, frozen=True, tag="summary"):
    text: str
    receipt: str


class Note(_Event, frozen=True, tag="note"):
    text: str


class Halt(_Event, frozen=True, tag="halt"):
    reason: str
    partial: str
    receipt: str | None
    by_user: bool


class Resumed(_Event, frozen=True, tag="resumed"):
    pass


# These are sent only while they are news.


class Status(_Event, frozen=True, tag="status"):
    running: bool


class Calling(_Event, frozen=True, tag="calling"):
    receipt: Receipt


class Text(_Event, frozen=True, tag="text"):
    text: str


class Thinking(_Event, frozen=True, tag="thinking"):
    text: str


class Progress(_Event, frozen=True, tag="progress"):
    label: str
    done: int = 0
    total: int = 0
    unit: str = "steps"


class Tool(_Event, frozen=True, tag="tool"):
    call: Call


class Notice(_Event, frozen=True, tag="notice"):
    text: str
    is_warning: bool = False


class Question(_Event, frozen=True, tag="approval"):
    approval: Approval


class Decided(_Event, frozen=True, tag="decided"):
    approval: str
    answer: Answer


Event = (
    Message | Reply | Result | Subagent | Model | Summarised | Note | Halt | Resumed
    | Status | Calling | Text | Thinking | Progress | Tool | Notice | Question | Decided
)  # fmt: skip
