"""A transcript as the items that a conversation's page is made of. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from byline.agent import entries as stored
from byline.agent.history import abridged
from byline.agent.tools.base import DENIED
from byline.core.conversation import Receipt, ToolCall, ToolResult
from byline.interfaces.web.markup import difference
from byline.llm.providers.wire import object_in, text
from byline.server.reports.calls import SUBJECTS, fallback, latest_changes

_LONGEST_SHOWN = 40_000  # Characters of one call's arguments.
_KINDS = {
    stored.UserMessage: "message",
    stored.AssistantMessage: "reply",
    stored.Compaction: "summary",
    stored.Note: "note",
    stored.TurnHalted: "halt",
}


@dataclass
class ToolStep:
    """A tool call, as far as it has got."""

    call: ToolCall
    result: ToolResult | None = None
    child: str | None = None

    def __post_init__(self) -> None:
        self.arguments = object_in(self.call.arguments) or {}

    @property
    def subject(self) -> str:
        named = (self.arguments.get(name) for name in SUBJECTS)
        return " ".join(str(next(filter(None, named), ""))[:200].split())

    @property
    def was_denied(self) -> bool:
        return bool(self.result and self.result.is_error and self.result.text.startswith(DENIED))

    @property
    def diff(self) -> list[tuple[str, str]]:
        if self.call.name not in ("edit", "write"):
            return []
        old, new = (
            self.arguments.get("old"),
            self.arguments.get("new", self.arguments.get("content")),
        )
        return [*difference(*(abridged(text(it), _LONGEST_SHOWN) for it in (old, new)))]

    @property
    def given(self) -> dict[str, str]:
        named = self.arguments or {"arguments": self.call.arguments}
        return {name: abridged(str(value), _LONGEST_SHOWN) for name, value in named.items()}


@dataclass
class ThreadItem:
    position: int
    kind: str
    entry: stored.Entry
    attempts: list[Receipt]  # Every call that was made for it. The last is the one that counts.
    steps: list[ToolStep] = field(default_factory=list)
    copies: list[Receipt] = field(default_factory=list)  # Its shadows and replays.

    @property
    def is_notable(self) -> bool:
        """Whether its byline must show even though it said nothing."""
        return len(self.attempts) > 1 or any(
            call.verdict == "mismatch" or fallback(call) for call in self.attempts
        )

    @property
    def changes(self) -> list[str]:
        return latest_changes(self.attempts[-1:])


def items(
    entries: Sequence[stored.Entry], start: int, end: int, receipts: Iterable[Receipt]
) -> list[ThreadItem]:
    by_id, by_position, copies = {}, defaultdict(list), defaultdict(list)
    for receipt in receipts:
        by_id[receipt.id] = receipt
        if receipt.copies:
            copies[receipt.copies].append(receipt)
        else:
            by_position[receipt.position].append(receipt)
    found: list[ThreadItem] = []
    steps: dict[str, ToolStep] = {}
    for position, entry in enumerate(entries[start:end], start):
        if kind := _KINDS.get(type(entry)):
            own = by_id.get(stored.receipt_of(entry) or "")
            tried = [it for it in by_position[position] if own and it.time < own.time]
            found.append(item := ThreadItem(position, kind, entry, [*tried, own] if own else []))
            item.copies = [copy for it in item.attempts for copy in copies[it.id]]
            if isinstance(entry, stored.AssistantMessage):
                steps = {call.id: ToolStep(call) for call in entry.message.calls}
                item.steps = [*steps.values()]
        elif isinstance(entry, stored.ToolFinished) and (step := steps.get(entry.result.call_id)):
            step.result = entry.result
        elif isinstance(entry, stored.SubagentStarted) and (step := steps.get(entry.call_id)):
            step.child = entry.session
    return found


def reach_back(entries: Sequence[stored.Entry], end: int, count: int) -> int:
    """Where the `count` requests and replies before `end` begin."""
    for position in reversed(range(end)):
        count -= isinstance(entries[position], stored.UserMessage | stored.AssistantMessage)
        if not count:
            return position if any(type(it) in _KINDS for it in entries[:position]) else 0
    return 0


def reach_on(entries: Sequence[stored.Entry], start: int, count: int) -> int:
    """Where the `count` requests and replies from `start` end."""
    later = range(start, len(entries))
    spoken = (
        n for n in later if isinstance(entries[n], stored.UserMessage | stored.AssistantMessage)
    )
    return next(islice(spoken, count, None), len(entries))


def unsettled(entries: Sequence[stored.Entry]) -> int:
    """Items before this position will not change: only the last reply can still gain results."""
    replies = (
        n for n in reversed(range(len(entries))) if isinstance(entries[n], stored.AssistantMessage)
    )
    return next(replies, 0)
