"""Where a session stands, by its transcript. No I/O."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import TypeVar, cast, get_args

from msgspec import Struct

from byline.agent.entries import (
    ApprovalDecided,
    ApprovalRequested,
    AssistantMessage,
    Compaction,
    Entry,
    ModeChoice,
    ModelChoice,
    Note,
    RetryScheduled,
    Spoken,
    SubagentBudget,
    SubagentStarted,
    SystemPrompt,
    ToolFinished,
    ToolStarted,
    ToolTried,
    TurnHalted,
    TurnResumed,
    UserMessage,
)
from byline.agent.projections import Transcript, project
from byline.core.conversation import ToolCall
from byline.core.conversation.approval import Approval, ApprovalDecision

E = TypeVar("E")

# These say nothing of whether a turn is over.
_ASIDES = (
    SystemPrompt,
    SubagentBudget,
    ModelChoice,
    ModeChoice,
    Note,
    Spoken,
    ApprovalRequested,
    ApprovalDecided,
    RetryScheduled,
)

_Work = AssistantMessage | Compaction | ToolFinished | ToolTried | RetryScheduled | TurnHalted
_WORK = frozenset(get_args(_Work))

# Where a whole transcript is walked, `type(e) is` stands for `isinstance`, which takes five times
# as long on a struct.


class _ByType(defaultdict[type, list[Entry]]):
    def __init__(self) -> None:
        super().__init__(list)

    def add(self, position: int, entry: Entry) -> None:
        self[type(entry)].append(entry)


class _Turn:
    def __init__(self) -> None:
        self.entries = Transcript()

    def add(self, position: int, entry: Entry) -> None:
        if _begins_turn(entry):
            self.entries = Transcript()
        self.entries.append(entry)


class _Totals:
    cost: float = 0
    seconds: float = 0

    def add(self, position: int, entry: Entry) -> None:
        if type(entry) in _WORK:
            work = cast(_Work, entry)
            self.cost += work.cost or 0
            self.seconds += work.seconds


def every(kind: type[E], entries: Sequence[Entry]) -> Sequence[E]:
    return cast(Sequence[E], project(_ByType, entries).get(kind, ()))


def last(kind: type[E], entries: Sequence[Entry]) -> E | None:
    if isinstance(entries, Transcript):
        return next(reversed(every(kind, entries)), None)
    return next((entry for entry in reversed(entries) if type(entry) is kind), None)


def subagent_budget(entries: Sequence[Entry]) -> SubagentBudget | None:
    return last(SubagentBudget, entries[:1])


def depth(entries: Sequence[Entry]) -> int:
    """0 for the user's own session, 1 for its subagent, and so on."""
    return budget.depth if (budget := subagent_budget(entries)) else 0


def latest(entries: Sequence[Entry]) -> Entry | None:
    """The last entry that bears on what happens next."""
    steering = None
    for entry in reversed(entries):
        if isinstance(entry, UserMessage) and entry.steers:
            steering = steering or entry
        elif not isinstance(entry, _ASIDES) and not (type(entry) is Compaction and entry.by_user):
            # Steering that came too late does not start a stopped turn again.
            return entry if isinstance(entry, TurnHalted) else steering or entry
    return steering


def is_answered(entries: Sequence[Entry]) -> bool:
    end = latest(entries)
    return end is None or (isinstance(end, AssistantMessage) and not end.message.calls)


def is_over(entries: Sequence[Entry]) -> bool:
    return is_answered(entries) or isinstance(latest(entries), TurnHalted)


def is_request(entry: Entry) -> bool:
    return isinstance(entry, UserMessage) and not entry.steers


def request_position(entries: Sequence[Entry]) -> int:
    """Where the user's latest request stands."""
    return next((n for n in reversed(range(len(entries))) if is_request(entries[n])), 0)


def turn(entries: Sequence[Entry]) -> Sequence[Entry]:
    """What has happened since the user last asked or said to go on. Limits apply to this."""
    if isinstance(entries, Transcript):
        return entries.project(_Turn).entries
    for back, entry in enumerate(reversed(entries), 1):
        if _begins_turn(entry):
            return entries[-back:]
    return entries


def _begins_turn(entry: Entry) -> bool:
    return type(entry) is TurnResumed or (type(entry) is UserMessage and not entry.steers)


def is_unattended(entries: Sequence[Entry]) -> bool:
    """Whether a schedule began the turn, and no person has taken it up since."""
    request = last(UserMessage, turn(entries)[:1])
    return request is not None and request.origin == "schedule"


def newly_shown(entries: Sequence[Entry]) -> set[str]:
    """The sources of the frames that no model has yet replied to."""
    new = takewhile(lambda entry: type(entry) is not AssistantMessage, reversed(entries))
    return {
        it for entry in new if isinstance(entry, UserMessage | ToolFinished) for it in entry.shown
    }


def answer(entries: Sequence[Entry]) -> tuple[str, TurnHalted | None]:
    """The last words of the latest turn, and what halted it if anything did."""
    end = latest(entries)
    halted = end if isinstance(end, TurnHalted) else None
    said = latest([entry for entry in turn(entries) if not isinstance(entry, TurnHalted)])
    if isinstance(said, AssistantMessage):
        return said.message.text, halted
    return halted.partial if halted else "", halted


def cost(entries: Sequence[Entry]) -> float:
    return project(_Totals, entries).cost


def seconds(entries: Sequence[Entry]) -> float:
    """Work and waits to retry count: not a model's download, nor the time lost to a crash."""
    return project(_Totals, entries).seconds


class PendingCall(Struct, frozen=True):
    """A tool call of the latest reply that has no result yet."""

    call: ToolCall
    started: bool
    subagent: str | None
    tried: ToolFinished | None = None  # What came of it when it ran read-only.


def pending_calls(entries: Sequence[Entry]) -> list[PendingCall]:
    started, finished, subagents = set(), set(), {}
    tried: dict[str, ToolFinished] = {}
    for entry in reversed(entries):
        match entry:
            case ToolStarted() if entry.call_id not in tried:
                started.add(entry.call_id)
            case ToolTried():
                tried[entry.outcome.result.call_id] = entry.outcome
            case SubagentStarted():
                subagents[entry.call_id] = entry.session
            case ToolFinished():
                finished.add(entry.result.call_id)
            case AssistantMessage():
                return [
                    PendingCall(
                        call, call.id in started, subagents.get(call.id), tried.get(call.id)
                    )
                    for call in entry.message.calls
                    if call.id not in finished
                ]
    return []


def trial(entries: Sequence[Entry], call_id: str) -> ToolFinished | None:
    return next((it.tried for it in pending_calls(entries) if it.call.id == call_id), None)


def open_approval(entries: Sequence[Entry]) -> Approval | None:
    """The question that the session is waiting on. It asks one at a time."""
    for entry in reversed(entries):
        if type(entry) is ApprovalRequested:
            return entry.approval
        if type(entry) is ApprovalDecided or type(entry) is AssistantMessage:
            break
    return None


def decisions(
    entries: Sequence[Entry], call_id: str, now: str
) -> list[tuple[Approval, ApprovalDecision]]:
    """Those that still hold for a call of the latest reply, the newest first."""
    found, decided = [], {}
    for entry in reversed(entries):
        if type(entry) is AssistantMessage:
            break
        if type(entry) is ApprovalDecided:
            decided[entry.approval] = entry.decision
        elif type(entry) is ApprovalRequested and entry.call_id == call_id:
            decision = decided.get(entry.approval.id)
            is_stale = decision and decision.allows and entry.approval.expires <= now
            if decision and decision.by != "withdrawal" and not is_stale:
                found.append((entry.approval, decision))
    return found
