"""A call to the proxy, and the stream of events that answers it."""

from typing import Literal

from msgspec import Struct

from byline.core.conversation.eligibility import Eligibility
from byline.core.conversation.failure import Failure, FailureKind
from byline.core.conversation.messages import Reply, Request
from byline.core.conversation.receipt import Check, Purpose, Receipt

ChosenBy = Literal[
    "flag", "chat", "page", "api", "editor", "channel", "schedule", "model", "parent"
]


class Base(Struct, frozen=True):
    """What a call leaves out, because the proxy has it from the session's last request."""

    name: str  # The proxy's, for that request.
    messages: int  # How many of its messages come first.
    has_prompt: bool  # Its system prompt and tools are this call's too.


class Call(Struct, frozen=True, omit_defaults=True):
    """The agent's request to the proxy for one model reply."""

    request: Request
    model: str | None = None  # None asks for the default.
    chosen_by: ChosenBy | None = None
    session: str | None = None
    chooser: str | None = None  # The model that chose, if one did.
    purpose: Purpose | Check = "main"
    position: int | None = None  # The length of the transcript that the request was made from.
    changes: tuple[str, ...] = ()  # What the agent left out of it, for the receipt.
    replays: str | None = None  # The receipt of the call that this repeats.
    # One for each message, for a trainer's server. Its name is part of the proxy's protocol.
    standings: tuple[Eligibility, ...] | None = None
    was_sent: bool = False  # An earlier attempt reached a model, so any shadows have had it.
    base: Base | None = None  # Only on the wire. See `continuation`.


class TextDelta(Struct, frozen=True, tag="text"):
    """The next piece of a reply's text."""

    text: str


class ReasoningDelta(Struct, frozen=True, tag="reasoning"):
    """The next piece of a reply's reasoning."""

    text: str  # Empty for a piece of reasoning that cannot be read.


class CallStart(Struct, frozen=True, tag="call"):
    """A tool call has begun. Its arguments follow."""

    index: int  # Among the reply's tool calls, whose arguments may interleave.
    id: str
    name: str


class ArgumentsDelta(Struct, frozen=True, tag="arguments"):
    """The next piece of a tool call's arguments."""

    index: int
    text: str


class Progress(Struct, frozen=True, tag="progress"):
    """Work that comes before an answer: a download, a conversion, a prompt being read."""

    label: str
    done: int = 0
    total: int = 0  # 0 if unknown.
    unit: Literal["bytes", "tokens", "steps"] = "steps"


Delta = TextDelta | ReasoningDelta | CallStart | ArgumentsDelta | Progress


def is_content(delta: Delta) -> bool:
    return not isinstance(delta, Progress)


class Notice(Struct, frozen=True, tag="notice"):
    """Something that the user should be told and that is not part of the answer."""

    text: str


class Waiting(Struct, frozen=True, tag="waiting"):
    """From the agent, not the proxy: a call failed, and is made again at `until`."""

    failure: FailureKind
    reason: str
    attempt: int  # The one to come.
    attempts: int  # The most that will be made.
    until: str


class CommandOutput(Struct, frozen=True, tag="output"):
    """From the agent, not the proxy: the latest that a running command has printed."""

    call_id: str
    text: str


class Opened(Struct, frozen=True, tag="opened"):
    """The receipt is committed. Unless it is too long to send, the request now leaves."""

    receipt: Receipt
    context: int | None  # The model's window in tokens, if known.


class Finished(Struct, frozen=True, tag="finished"):
    """The last event of a call that succeeded."""

    reply: Reply
    receipt: Receipt


class Failed(Struct, frozen=True, tag="failed"):
    """The last event of a call that failed. It has no receipt if none was opened."""

    failure: Failure
    receipt: Receipt | None = None
    unreported_cost: float = 0  # A guess at what it cost beyond what its receipt says.
    others: tuple["Failed", ...] = ()  # Why the rest of its route's models did not answer.

    @property
    def was_sent(self) -> bool:
        return self.receipt is not None and self.receipt.status != "refused"


Event = Delta | Notice | Waiting | CommandOutput | Opened | Finished | Failed
