"""The JSON of the API, which is part of the public interface. See docs/api.md."""

from typing import Literal

from msgspec import Struct

from byline.core.conversation import Receipt
from byline.core.conversation.approval import Answer, Approval
from byline.core.sandbox_kind import SandboxKind


class _Body(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class NewSession(_Body, frozen=True):
    """The body of `POST /sessions`."""

    workspace: str
    model: str | None = None
    private: bool = False
    sandbox: SandboxKind = "auto"
    by: Literal["api", "page", "flag", "chat"] = "api"


class Attachment(_Body, frozen=True):
    """A file on the daemon's machine, or else a name and some bytes."""

    path: str | None = None
    name: str = "attachment"
    data: bytes | None = None


class NewMessage(_Body, frozen=True):
    """The body of `POST /sessions/ID/messages`."""

    text: str | None = None  # None takes up the turn that was stopped.
    attachments: tuple[Attachment, ...] = ()
    sandbox: SandboxKind | None = None  # None keeps the session's.


class Sent(Struct, frozen=True):
    """What became of a message."""

    began: bool  # False if a turn was under way.


class NewModel(_Body, frozen=True):
    """The body of `POST /sessions/ID/model`."""

    model: str | None  # None for the default.
    by: Literal["api", "page", "flag", "chat"] = "api"


class Decision(_Body, frozen=True):
    """The body of `POST /approvals/ID`."""

    answer: Answer


class WaitingApproval(Approval, frozen=True):
    """A row of `GET /approvals`."""

    session: str


class UndoRequest(_Body, frozen=True):
    """The body of `POST /undo`."""

    workspace: str
    turns: int = 1
    redo: bool = False
    dry_run: bool = False
    only_if: str | None = None  # The `plan` of a dry run.


class UndoResult(Struct, frozen=True):
    """What an undo changed, or would change."""

    sessions: list[str]  # One for each turn.
    restored: list[str]
    removed: list[str]
    not_covered: list[str]
    private: list[str]  # Those of `restored` and `removed` that keep a mark.
    plan: str  # The same for the same turns and paths.


class SessionSummary(Struct, frozen=True):
    """A session in a list."""

    id: str
    workspace: str
    title: str
    created: str
    updated: str
    parent: str | None
    private: bool
    schedule: str | None
    running: bool
    waiting: bool  # For an approval.


class ProcessInfo(Struct, frozen=True):
    """A background process that is running."""

    number: int
    command: str
    url: str | None


class SessionDetail(SessionSummary, frozen=True):
    """One session, with where it stands."""

    length: int  # Of its transcript, which is also the id of its latest lasting event.
    model: str | None
    unfinished: bool
    plan: str | None
    processes: list[ProcessInfo]


class TurnResult(Struct, frozen=True):
    """A turn's answer and receipts."""

    session: str
    answer: str
    bylines: list[Receipt]
    error: str | None
    shadows: list[Receipt] = []  # As they stand: nobody waits for them.
