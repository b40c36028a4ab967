"""A transcript as the items that a conversation's page is made of. No I/O."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

from byline.agent import entries as stored
from byline.agent.camera import FrameSource
from byline.agent.details import FileChanged, ScreenAction, Stopped
from byline.agent.history import abridged
from byline.agent.shopping_details import CartShown, OrderShown, ProductsFound
from byline.agent.tools import registry
from byline.core.conversation import Image, Receipt, Text, ToolCall, ToolResult
from byline.core.conversation.approval import Approval, ApprovalDecision
from byline.interfaces.web.markup import diff_lines, difference
from byline.llm.providers.wire import object_in
from byline.server.reports.answers import decision_label
from byline.server.reports.calls import fallback, latest_changes
from byline.server.reports.outcomes import why_unfinished
from byline.server.reports.speech import cited_by

_LONGEST_SHOWN = 40_000  # Characters of one call's arguments.
_KINDS = {
    stored.UserMessage: "message",
    stored.AssistantMessage: "reply",
    stored.Compaction: "summary",
    stored.Note: "note",
    stored.Spoken: "spoken",
    stored.ModeChoice: "mode",
    stored.RetryScheduled: "retry",
    stored.TurnHalted: "halt",
}


@dataclass
class ApprovalRecord:
    """A question that was put to the user, and its answer if it has one."""

    approval: Approval
    decision: ApprovalDecision | None = None

    @property
    def in_words(self) -> str:
        return decision_label(self.approval, self.decision) if self.decision else "Not answered"


@dataclass(frozen=True)
class Frame:
    """A screen as one step left it."""

    position: int  # Of the step's result.
    step: ScreenAction
    screenshots: int  # That the result has too. They are larger.


@dataclass
class ToolStep:
    """A tool call, as far as it has got."""

    call: ToolCall
    finished: stored.ToolFinished | None = None
    position: int = 0  # Of its result.
    child: str | None = None
    approvals: list[ApprovalRecord] = field(default_factory=list)
    has_begun: bool = False
    is_halted: bool = False  # Its turn is. It gets its result only when the conversation goes on.

    @property
    def summary(self) -> str:
        return registry.summary(self.call)

    @property
    def result(self) -> ToolResult | None:
        return self.finished.result if self.finished else None

    @property
    def why_unfinished(self) -> str | None:
        if self.finished:
            return why_unfinished(self.finished.details, self.finished.refused)
        return why_unfinished(Stopped(self.has_begun), ()) if self.is_halted else None

    @property
    def pictures(self) -> list[int]:
        return list(pictures(self.finished)) if self.finished else []

    @property
    def camera_frames(self) -> dict[int, FrameSource]:
        return dict(enumerate(self.finished.shown)) if self.finished else {}

    @property
    def on_screen(self) -> ScreenAction | None:
        details = self.finished.details if self.finished else None
        return details if isinstance(details, ScreenAction) else None

    @property
    def frame(self) -> Frame | None:
        return _frame(self.position, self.finished) if self.finished else None

    @property
    def changed(self) -> FileChanged | None:
        details = self.finished.details if self.finished else None
        return details if isinstance(details, FileChanged) else None

    @property
    def shopping(self) -> ProductsFound | CartShown | OrderShown | None:
        details = self.finished.details if self.finished else None
        return details if isinstance(details, ProductsFound | CartShown | OrderShown) else None

    @property
    def diff(self) -> list[tuple[str, str]]:
        """What it did to a file, or else what it asked for."""
        if self.changed and self.changed.diff:
            return list(diff_lines(self.changed.diff))
        if not (change := registry.diff(self.call)):
            return []
        old, new = (abridged(text, _LONGEST_SHOWN) for text in change)
        return list(difference(old, new))

    @property
    def given(self) -> dict[str, str]:
        named = object_in(self.call.arguments) or {"arguments": self.call.arguments}
        return {name: abridged(_as_text(value), _LONGEST_SHOWN) for name, value in named.items()}


@dataclass
class ThreadItem:
    """One block of the page: a message, a reply with its tool calls, or a note."""

    position: int
    kind: str
    entry: stored.Entry
    attempts: list[Receipt]  # Every call that was made for it. The last is the one that counts.
    steps: list[ToolStep] = field(default_factory=list)
    copies: list[Receipt] = field(default_factory=list)  # Its shadows and replays.
    approval: ApprovalRecord | None = None  # If it stands for a running command's question.
    filmstrip: list[Frame] = field(default_factory=list)  # Of the work that it ends.
    speech: list[Receipt] = field(default_factory=list)  # The calls that heard it, or spoke.

    @property
    def pictures(self) -> list[int]:
        return list(pictures(self.entry))

    @property
    def transcripts(self) -> list[str]:
        """Of a message's voice notes, as the model is sent them."""
        if not isinstance(self.entry, stored.UserMessage):
            return []
        ends = tuple(f"[End of {name}]\n" for name in self.entry.voice_notes)
        texts = (it.text for it in self.entry.message.parts[1:] if isinstance(it, Text))
        return [text.strip() for text in texts if text.endswith(ends)]

    @property
    def ends_work(self) -> bool:
        return _ends_work(self.entry)

    @property
    def text(self) -> str:
        """What the model said."""
        if isinstance(self.entry, stored.AssistantMessage):
            return self.entry.message.text
        return self.entry.partial if isinstance(self.entry, stored.TurnHalted) else ""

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
    asked: dict[str, ApprovalRecord] = {}
    for position, entry in enumerate(entries[start:end], start):
        if isinstance(entry, stored.TurnHalted | stored.TurnResumed):
            for it in steps.values():
                it.is_halted = isinstance(entry, stored.TurnHalted)
        if kind := _KINDS.get(type(entry)):
            own = by_id.get(stored.receipt_of(entry) or "")
            tried = [it for it in by_position[position] if own and it.time < own.time]
            found.append(item := ThreadItem(position, kind, entry, [*tried, own] if own else []))
            item.copies = [copy for it in item.attempts for copy in copies[it.id]]
            item.speech = [by_id[it] for it in cited_by(entry) if it in by_id]
            if _ends_work(entry):
                item.filmstrip = _filmstrip(entries, position)
            if isinstance(entry, stored.AssistantMessage):
                steps = {call.id: ToolStep(call) for call in entry.message.calls}
                item.steps = [*steps.values()]
        elif isinstance(entry, stored.ToolFinished) and (step := steps.get(entry.result.call_id)):
            step.finished, step.position = entry, position
        elif isinstance(entry, stored.SubagentStarted) and (step := steps.get(entry.call_id)):
            step.child, step.has_begun = entry.session, True
        elif isinstance(entry, stored.ToolStarted) and (step := steps.get(entry.call_id)):
            step.has_begun = True
        elif isinstance(entry, stored.ApprovalRequested):
            asked[entry.approval.id] = record = ApprovalRecord(entry.approval)
            if entry.call_id is None:
                found.append(ThreadItem(position, "asked", entry, [], approval=record))
            elif step := steps.get(entry.call_id):
                step.approvals.append(record)
        elif isinstance(entry, stored.ApprovalDecided) and entry.approval in asked:
            asked[entry.approval].decision = entry.decision
    return found


def _ends_work(entry: stored.Entry) -> bool:
    is_answer = isinstance(entry, stored.AssistantMessage) and not entry.message.calls
    return is_answer or isinstance(entry, stored.TurnHalted)


def _filmstrip(entries: Sequence[stored.Entry], end: int) -> list[Frame]:
    since = takewhile(lambda position: not _ends_work(entries[position]), reversed(range(end)))
    return [frame for n in sorted(since) if (frame := _frame(n, entries[n]))]


def _frame(position: int, entry: stored.Entry) -> Frame | None:
    if type(entry) is stored.ToolFinished and entry.frame and type(entry.details) is ScreenAction:
        return Frame(position, entry.details, len(entry.result.images))
    return None


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def pictures(entry: stored.Entry) -> dict[int, Image]:
    """By their places among the parts of a user's message, or among a result's images."""
    if isinstance(entry, stored.ToolFinished):
        return dict(enumerate(entry.result.images))
    parts = entry.message.parts if isinstance(entry, stored.UserMessage) else ()
    return {place: part for place, part in enumerate(parts) if isinstance(part, Image)}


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
