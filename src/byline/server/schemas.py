"""The JSON of the API, which is part of the public interface. See docs/api.md."""

from typing import Literal

from msgspec import Struct

from byline.core.conversation import Receipt
from byline.core.conversation.approval import Answer, Approval, FieldValue
from byline.core.mode import Mode
from byline.core.sandbox_kind import SandboxKind

WhichTurn = int | Literal["all"]  # A conversation's turns are numbered from 1.


class _Body(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class NewSession(_Body, frozen=True):
    """The body of `POST /sessions`."""

    workspace: str
    model: str | None = None
    private: bool = False
    sandbox: SandboxKind = "auto"
    by: Literal["api", "page", "flag", "chat", "editor", "channel"] = "api"
    mode: Mode | None = None  # None for that of config.toml.


class Attachment(_Body, frozen=True):
    """A file on the daemon's machine, or else a name and some bytes."""

    path: str | None = None
    name: str = "attachment"
    data: bytes | None = None
    source: str | None = None  # The file that `data` is from, whose privacy it shares.


class NewMessage(_Body, frozen=True):
    """The body of `POST /sessions/ID/messages`."""

    text: str | None = None  # None takes up the turn that was stopped.
    attachments: tuple[Attachment, ...] = ()
    sandbox: SandboxKind | None = None  # None keeps the session's.
    detached: bool = False  # The sender does not stay, so the outcome goes to the inbox.


class Sent(Struct, frozen=True):
    """What became of a message."""

    began: bool  # False if a turn was under way.


class NewModel(_Body, frozen=True):
    """The body of `POST /sessions/ID/model`."""

    model: str | None  # None for the default.
    by: Literal["api", "page", "flag", "chat", "editor"] = "api"


class NewMode(_Body, frozen=True):
    """The body of `POST /sessions/ID/mode`."""

    mode: Mode


class NewTitle(_Body, frozen=True):
    """The body of `POST /sessions/ID/title`."""

    title: str


class QueuedMessage(Struct, frozen=True):
    """A message that was sent during a turn, and that the agent has yet to read."""

    id: str
    text: str
    attachments: tuple[str, ...]


class SearchHit(Struct, frozen=True):
    """A row of `GET /search`."""

    session: str
    title: str
    private: bool
    position: int | None  # In the transcript. None if it is the title that matches.
    time: str
    text: str


class Decision(_Body, frozen=True, omit_defaults=True):
    """The body of `POST /approvals/ID`."""

    answer: Answer
    values: dict[str, FieldValue] | None = None  # For a connector's form, by its fields' names.


class WaitingApproval(Approval, frozen=True):
    """A row of `GET /approvals`."""

    session: str


class UndoRequest(_Body, frozen=True):
    """The body of `POST /undo`."""

    workspace: str
    turns: int = 1  # With `redo`, the number of undos.
    redo: bool = False
    dry_run: bool = False
    only_if: str | None = None  # The `plan` of a dry run.
    all: bool = False  # The whole snapshot, the user's own edits included.
    force: bool = False  # The agent's changes, even to files that someone else has changed too.
    session: str | None = None  # Only this one's turns.
    count_only: bool = False  # Nothing but `redos`, which needs no look at the files.
    paths: tuple[str, ...] = ()  # Only these files and folders, from the workspace or absolute.
    turn: WhichTurn | None = None  # That turn of `session`, in place of the latest `turns`.


class FileDiff(Struct, frozen=True):
    """What became of one file."""

    path: str  # From the workspace.
    status: Literal["added", "modified", "deleted"]
    added: int = 0  # Lines.
    removed: int = 0
    diff: str = ""  # Unified, from its first "@@" line.
    binary: bool = False
    too_large: bool = False  # `diff` is cut, or empty.
    private: bool = False  # It has become private since, and so has no `diff` in this session.
    reverted: bool = False
    unsure: bool = False  # Some of the change may not be the agent's.
    permissions: tuple[str, str] | None = None  # Before and after, in octal, if they changed.


class TurnDiff(Struct, frozen=True):
    """The answer to `GET /sessions/ID/diff`."""

    session: str
    turn: WhichTurn | None  # None if no turn has changed a file.
    turns: list[int]  # Those that changed files, as far back as the snapshots go.
    files: list[FileDiff]
    more_files: int = 0  # Those that are not listed.
    not_covered: list[str] = []  # These changed too, but snapshots keep no copy of them.
    partial: bool = False  # It reaches back beyond the oldest snapshot, so changes may be missing.


class KeptCommit(Struct, frozen=True):
    """A branch that the agent moved, and that undo leaves where it is."""

    repository: str
    branch: str  # HEAD if none was checked out.
    commit: str | None  # None if the agent deleted the branch.


class UndoResult(Struct, frozen=True):
    """What an undo changed, or would change."""

    sessions: list[str]  # One for each turn.
    restored: list[str]
    removed: list[str]
    not_covered: list[str]
    private: list[str]  # Those of `restored` and `removed` that keep a mark.
    plan: str  # The same for the same turns and paths.
    conflicts: list[str] = []  # Someone else changed these too, and their change stays.
    unsure: list[str] = []  # Left, since their change may not be the agent's.
    assumed: list[str] = []  # Those of `restored` and `removed` that may not be the agent's.
    commits: list[KeptCommit] = []
    redos: int = 0  # How many undos can now be redone.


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
    tokens: int = 0  # About how many its next request will have.
    context: int | None = None  # The window of the model that answered last.
    cost: float = 0  # US dollars so far, with its subagents'. A call with no price counts as 0.
    mode: Mode = "auto"


TurnState = Literal["idle", "running", "waiting", "interrupted", "completed", "stopped"]
StopReason = Literal["cancelled", "length", "refusal", "limit", "error"]


class TurnResult(Struct, frozen=True):
    """A turn's answer and receipts. The answer is whole only if `state` is `completed`."""

    session: str
    answer: str
    bylines: list[Receipt]
    error: str | None
    shadows: list[Receipt] = []  # As they stand: nobody waits for them.
    state: TurnState = "completed"
    stop_reason: StopReason | None = None  # Why it is `stopped`.
    approvals: list[WaitingApproval] = []  # What it is `waiting` for.
    start: int | None = None  # The id of the event that began it.
    warnings: list[str] = []  # From pooled evidence on its models, once it has stopped running.


class MemoryFileInfo(Struct, frozen=True):
    """A file of the memory, without its text."""

    name: str
    private: bool  # An ordinary session is denied some or all of it.
    size: int  # In bytes of UTF-8.
    version: str


class MemoryFile(MemoryFileInfo, frozen=True):
    """A file of the memory."""

    text: str


class NewMemoryText(_Body, frozen=True):
    """The body of `PUT /memory/NAME`."""

    text: str
    only_if: str | None = None  # The `version` that was read.
