"""What a transcript holds.

Entries are stored as JSON, so their tags and field names are a storage format.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from byline.agent.camera import FrameSource
from byline.agent.details import Details, Looked, RefusedHost, ScreenAction
from byline.core.conversation import (
    ChosenBy,
    Document,
    FailureKind,
    Image,
    Message,
    Stop,
    Tool,
    ToolResult,
)
from byline.core.conversation.approval import Approval, ApprovalDecision, Origin
from byline.core.mode import Mode
from byline.core.screen import Surface

MailPart = Literal["headers", "preview", "whole", "attachment"]


class MailSource(Struct, frozen=True):
    """A message that a tool's result quotes."""

    account: str
    id: str  # Its Message-ID, which stays the same when it is filed elsewhere.
    sender: str
    subject: str
    date: str
    part: MailPart
    digest: str = ""  # Of what was quoted, since a sender can give two messages one Message-ID.

    @property
    def in_words(self) -> str:
        subject = f'"{self.subject}"' if self.subject else "No subject"
        return " · ".join(filter(None, (subject, self.sender, self.date, self.account, self.id)))


class Sources(Struct, frozen=True, omit_defaults=True):
    """Where the text of an entry came from. `byline seen` is built on it. Paths are absolute."""

    files: tuple[str, ...] = ()  # Some or all of each is in the text.
    reach: tuple[str, ...] = ()  # Folders in which a program could read unseen,
    barred: tuple[str, ...] = ()  # all but these paths. The nearer of the two decides.
    quoted: tuple[tuple[str, int], ...] = ()  # Sessions, each as far as a position.
    via: str = ""  # How it came, as in "a shell command", if the tool's name would not say.
    opened: tuple[str, ...] = ()  # Files that a program opened, and that it did not quote.
    identities: dict[str, str] = {}  # Of `files` and `opened`, by which a rename is followed.
    contents: tuple[int, ...] = ()  # Digests of the files that came whole, such as images.
    instructed: tuple[str, ...] = ()  # Folders whose AGENTS.md came with it.
    sites: tuple[str, ...] = ()  # Hosts whose pages are in the text or the screenshots.
    apps: tuple[str, ...] = ()  # Likewise for windows, as in "mousepad on your desktop".
    mail: tuple[MailSource, ...] = ()  # Messages of which any part is in the text.
    retells_mail: bool = False  # One of the `quoted` sessions had read some.
    calendars: tuple[str, ...] = ()  # Those whose events are in the text, by name.

    @property
    def has_mail(self) -> bool:
        return bool(self.mail) or self.retells_mail


class SystemPrompt(Struct, frozen=True, omit_defaults=True, tag="begun"):
    """The system prompt and the tools are kept as they were: reasoning may be signed over them."""

    system: str
    tools: tuple[Tool, ...]
    small: bool | None = None  # Whether they are those for a small model. None suits any.
    sources: Sources = Sources()
    # For a rollout:
    sampling: dict[str, Any] = {}
    max_output: int | None = None


class SubagentBudget(Struct, frozen=True, tag="commissioned"):
    """Opens a subagent's transcript, with its share of what its parent had left."""

    depth: int
    cost: float
    seconds: float


class ModelChoice(Struct, frozen=True, omit_defaults=True, tag="chose"):
    """The model or route to use from here on, and who chose it."""

    model: str | None  # None for the default.
    by: ChosenBy
    chooser: str | None = None  # The model that chose, if one did.


class ModeChoice(Struct, frozen=True, tag="mode"):
    """The mode from here on. Only the user chooses one, and without one it is "auto"."""

    mode: Mode


class UserMessage(Struct, frozen=True, omit_defaults=True, tag="asked"):
    """What the user said, or the task that a subagent was given."""

    message: Message
    sources: Sources = Sources()
    steers: bool = False  # It came in the middle of a turn, and is part of that turn.
    attached: tuple[str, ...] = ()  # The names of the files that follow its first part.
    origin: Origin | None = None
    cut: tuple[str, ...] = ()  # Those of `attached` of which it holds only a part.
    attended: bool = True  # Whether anybody was there to answer questions.
    heard_by: tuple[str, ...] = ()  # The receipts of the transcriptions that it came from.
    shown: tuple[FrameSource, ...] = ()  # Its last parts are a label and a frame for each of these.
    recording: Document | None = None  # Of the user's voice, if they keep it. No model is sent it.
    voice_notes: tuple[str, ...] = ()  # Those of `attached` that it holds as transcribed text.
    detached: bool = False  # Its sender did not stay for the answer.
    quiet: bool = False  # The user wants no answer unless there is something to report.

    @property
    def frames(self) -> dict[int, FrameSource]:
        """By their places among the message's parts."""
        first = len(self.message.parts) - 2 * len(self.shown) + 1
        return {first + 2 * number: source for number, source in enumerate(self.shown)}

    @property
    def words(self) -> str:
        """What was typed, without the attachments."""
        return getattr(self.message.parts[0], "text", "")


class AssistantMessage(Struct, frozen=True, tag="answered"):
    """A model's reply."""

    message: Message
    stop: Stop
    receipt: str
    cost: float | None
    seconds: float
    context: int | None  # The window of the model that answered.
    model: str | None = None
    tokens: int = 0  # Of the request and the reply together, if the provider said.
    reasoning_tokens: int = 0  # Likewise. Without it, a later count would take them for text.


class ToolStarted(Struct, frozen=True, tag="started"):
    """Committed before a tool runs, so that a crash can never make it run twice."""

    call_id: str


class SubagentStarted(Struct, frozen=True, tag="delegated"):
    """Committed together with the subagent's session, which a crash merely interrupts."""

    call_id: str
    session: str


class ToolFinished(Struct, frozen=True, omit_defaults=True, tag="ran"):
    """The result of a tool call: text for the model, and `details` for interfaces."""

    result: ToolResult
    seconds: float = 0
    repeat: bool = False  # It was turned down as a repeat.
    cost: float = 0  # A subagent's.
    sources: Sources = Sources()
    details: Details | None = None
    waited: bool = False  # It waited on something, so the same result again is no repeat.
    frame: Image | None = None  # The screen afterwards, for the user. No model is sent it.
    failed_on: Surface | None = None  # The desktop of a call that ended with no `ScreenAction`.
    refused: tuple[RefusedHost, ...] = ()

    @property
    def surface(self) -> Surface | None:
        """The screen that its call used, or was meant to."""
        return self.details.surface if isinstance(self.details, ScreenAction) else self.failed_on

    @property
    def shown(self) -> tuple[FrameSource, ...]:
        return self.details.shown if type(self.details) is Looked else ()


class ToolTried(Struct, frozen=True, tag="tried"):
    """A command ran read-only and was kept from writing, so its call waits for approval.

    No model is sent `outcome` from here. It becomes the call's result if the answer is no.
    """

    outcome: ToolFinished

    @property
    def seconds(self) -> float:
        return self.outcome.seconds

    @property
    def cost(self) -> float:
        return self.outcome.cost


class ApprovalRequested(Struct, frozen=True, tag="approval_requested"):
    """A question for the user. The call goes no further until it is decided."""

    approval: Approval
    call_id: str | None  # None if a running command asked.


class ApprovalDecided(Struct, frozen=True, tag="approval_decided"):
    """The answer to an `ApprovalRequested`."""

    approval: str
    decision: ApprovalDecision


class ContextOverflow(Struct, frozen=True, tag="overflowed"):
    """The provider found the request too long."""

    receipt: str | None
    context: int | None


class Compaction(Struct, frozen=True, tag="compacted"):
    """From here on, models are sent `summary` in place of the entries before `kept`."""

    summary: str
    kept: int
    quoted: int  # How many characters of the user's latest request go along, if it is among them.
    receipt: str
    cost: float | None
    seconds: float
    by_user: bool = False  # It was asked for between turns, and no model call is to follow.


class RetryScheduled(Struct, frozen=True, tag="retry"):
    """A model call failed, and is made again after a wait. What it had said is not kept."""

    failure: FailureKind
    reason: str
    attempt: int  # The one that failed, from 1.
    attempts: int  # The most that will be made.
    wait: float
    until: str
    receipt: str | None
    was_sent: bool  # Byline did not refuse it.
    dropped: bool  # Part of an answer had been shown.
    cost: float
    seconds: float  # Of the attempt and the wait together.


class TurnHalted(Struct, frozen=True, omit_defaults=True, tag="halted"):
    """The turn ended without a whole answer. What had been said is kept, but never sent."""

    reason: str
    partial: str = ""
    receipt: str | None = None
    failure: FailureKind | None = None
    by_user: bool = False
    # Of the call that failed:
    cost: float = 0
    seconds: float = 0


class TurnResumed(Struct, frozen=True, tag="resumed"):
    """A stopped turn goes on, with its limits counted afresh."""


class Note(Struct, frozen=True, tag="noted"):
    """Something that the user did outside the conversation, and that the model should know."""

    text: str


class Spoken(Struct, frozen=True, omit_defaults=True, tag="spoken"):
    """The latest answer was read aloud, as far as the user let it be."""

    receipts: tuple[str, ...]  # Also of the transcriptions meanwhile that made no message.
    heard: str | None = None  # All that was played, if that was not the whole of it.


Entry = (
    SystemPrompt
    | SubagentBudget
    | ModelChoice
    | ModeChoice
    | UserMessage
    | AssistantMessage
    | ToolStarted
    | SubagentStarted
    | ToolFinished
    | ToolTried
    | ApprovalRequested
    | ApprovalDecided
    | ContextOverflow
    | Compaction
    | RetryScheduled
    | TurnHalted
    | TurnResumed
    | Note
    | Spoken
)

_decoder = msgspec.json.Decoder(Entry)


def encode(entry: Entry) -> str:
    return msgspec.json.encode(entry).decode()


def decode(stored: str) -> Entry:
    entry: Entry = _decoder.decode(stored)
    return entry


def receipt_of(entry: Entry) -> str | None:
    cites = AssistantMessage | ContextOverflow | Compaction | RetryScheduled | TurnHalted
    return entry.receipt if isinstance(entry, cites) else None
