"""Codex writes items and not responses, so a response is a run of items that the model made.

Events repeat the items for display. They are counted only in a turn that has no items. There, a
response that only calls tools may show as nothing but its count of tokens.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from byline.audit.log import Log
from byline.audit.notes import BARE_COPY, JOINED_CALLS
from byline.audit.readers import samples
from byline.audit.readers.codex_forks import Fork
from byline.audit.repeats import RANDOM_ID
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, count, obj, objects, text

_OWN_TYPES = ("session_meta", "turn_context", "response_item", "event_msg")
_IGNORED = frozenset((
    "compacted", "world_state", "inter_agent_communication", "inter_agent_communication_metadata",
))  # fmt: skip
_OTHER_ITEMS = frozenset((
    "message", "agent_message", "compaction", "compaction_summary", "compaction_trigger",
    "context_compaction", "ghost_snapshot", "additional_tools", "configuration_update", "other",
))  # fmt: skip
_SAID = ("agent_message", "AgentMessage")
_THOUGHT = ("agent_reasoning", "agent_reasoning_raw_content", "Reasoning")
_BREAKS = frozenset((
    "token_count", "user_message", "UserMessage", "CommandExecution", "FileChange", "McpToolCall",
))  # fmt: skip


class _Item(Struct, gc=False):
    type: str = ""
    content: Any = None


class _Payload(Struct, gc=False):
    type: str = ""
    role: str | None = None
    id: str | None = None
    call_id: str | None = None
    model: str | None = None
    response_id: str | None = None
    encrypted_content: Any = None
    summary: Any = None
    content: Any = None
    source: Any = None
    turn_id: Any = None
    info: Any = None
    model_provider: Any = None
    message: Any = None
    item: _Item | None = None
    forked_from_id: Any = None
    parent_thread_id: Any = None
    subagent_history_start_ordinal: Any = None


class _Record(Struct, gc=False):
    payload: _Payload | None = None
    type: str = ""
    timestamp: Any = None
    ordinal: Any = None


class _Draft(Struct):
    """A response to which later records may add."""

    response: Response
    turn: str | None
    said: str = ""
    messages: int = 0
    is_over: bool = False
    is_counted: bool = False  # By a `token_count` event.
    has_end: bool = False  # A `token_usage_record`. Newer versions write both.


def recognises(record: Json) -> bool:
    return record.get("type") in _OWN_TYPES and isinstance(record.get("payload"), dict)


def read(log: Log) -> Iterator[Response]:
    rollout = _Rollout(log)
    for line, record in log.records(_Record):
        rollout.take(line, record)
        if rollout.done:
            yield from rollout.done
            rollout.done.clear()
    rollout.end()
    yield from rollout.done


class _Rollout:
    """Gathers the records of one file into responses, which it leaves in `done`."""

    def __init__(self, log: Log) -> None:
        self.done: list[Response] = []
        self._log = log
        self._open: _Draft | None = None
        self._of_events: list[_Draft] = []
        self._model: str | None = None
        self._turn: str | None = None
        self._turn_has_items = False
        self._last_count: Any = None
        self._begin_session(_Record(), _Payload())

    def take(self, line: int, record: _Record) -> None:
        kind, payload = record.type, record.payload or _Payload()
        if kind == "response_item":
            self._take_item(line, record, payload)
        elif kind == "event_msg":
            self._take_event(line, record, payload)
        elif kind == "turn_context":
            self._begin_turn(record, payload)
            self._model = payload.model
        elif kind == "session_meta":
            self._take_meta(record, payload)
        elif kind == "token_usage_record":
            self._take_usage(line, record, payload)
        elif kind not in _IGNORED:
            self._log.skip_unknown(kind, line)

    def end(self) -> None:
        self._close()
        self._end_turn()

    @property
    def _reads_events(self) -> bool:
        return not (self._turn_has_items or self._in_review)

    def _begin_session(self, record: _Record, meta: _Payload) -> None:
        self._session, self._origin = meta.id, label(meta.forked_from_id)
        spawned = obj(meta.source).get("subagent")
        parent = obj(obj(spawned).get("thread_spawn")).get("parent_thread_id")
        self._parent, self._subagent = label(parent or meta.parent_thread_id), bool(spawned)
        first = meta.subagent_history_start_ordinal
        self._fork = Fork(meta.id, record.timestamp, first)
        self._fork.is_copying = bool(self._origin or first)
        self._model = self._turn = None
        self._lane = label(meta.model_provider)
        self._has_turns = self._has_items = self._in_review = False
        self._has_ends = False  # Newer versions mark the end of each response.

    def _take_meta(self, record: _Record, meta: _Payload) -> None:
        if meta.id == self._session:
            return
        if self._session and (self._fork.is_copying or not self._has_turns):  # An ancestor's.
            self._origin, self._fork.is_copying = self._origin or meta.id, True
        elif meta.id != self._origin:  # The first, or that of a log which was joined on.
            self.end()
            self._begin_session(record, meta)

    def _begin_turn(self, record: _Record, payload: _Payload) -> None:
        self._end_turn()
        turn = label(payload.turn_id)
        if turn and turn != self._turn:
            self._turn = turn
            self._close()
        self._has_turns = True
        self._fork.see(self._turn, record.timestamp, record.ordinal)

    def _take_usage(self, line: int, record: _Record, usage: _Payload) -> None:
        self._has_ends = True
        if self._reads_events and (not self._of_events or self._of_events[-1].has_end):
            self._of_events.append(self._begin(line, record))
        if draft := self._of_events[-1] if self._reads_events else self._open:
            draft.is_over = draft.has_end = True
            if usage.response_id and not draft.response.id:
                draft.response.id = usage.response_id
                draft.response.marks.ids.append(usage.response_id)

    def _take_item(self, line: int, record: _Record, item: _Payload) -> None:
        kind = item.type
        if kind == "reasoning" or kind.endswith("_call") or item.role == "assistant":
            if self._open is None or self._open.is_over:
                self._close()
                self._open = self._begin(line, record)
            self._has_items = self._turn_has_items = True
            _take_marks(item, self._open.response.marks)
            if kind == "message":
                self._open.said = _text_of(item.content)
                self._open.messages += 1
        elif kind not in _OTHER_ITEMS and not kind.endswith("_output"):
            self._log.skip_unknown(kind, line)
        elif self._open and (
            kind == "message" or (kind.endswith("_output") and not self._has_ends)
        ):
            self._open.is_over = True

    def _take_event(self, line: int, record: _Record, event: _Payload) -> None:
        kind = event.item.type if event.item and event.type == "item_completed" else event.type
        if kind == "token_count" and event.info:
            self._take_count(line, record, obj(event.info))
        if event.call_id and self._reads_events and not self._of_events:
            self._of_events.append(self._begin(line, record))
        last = self._of_events[-1] if self._of_events else None
        if kind == "task_started":
            self._begin_turn(record, event)
        elif kind in ("entered_review_mode", "exited_review_mode"):
            # Between the two come the reviewer's events, which its own file holds.
            self._in_review = kind == "entered_review_mode" and not self._subagent
        elif not self._reads_events:
            return
        elif kind in _SAID or kind in _THOUGHT:
            if last is None or last.is_over:
                self._of_events.append(last := self._begin(line, record))
            if kind in _SAID:
                last.said = _text_of(event.item.content if event.item else event.message)
            elif kind.endswith("raw_content"):
                last.response.marks.thinks = True
            else:
                last.response.marks.summarises = True
        elif last and (event.call_id or kind in _BREAKS):
            last.is_over = True
            if event.call_id and event.call_id not in last.response.marks.call_ids:
                last.response.marks.call_ids.append(event.call_id)

    def _take_count(self, line: int, record: _Record, info: Json) -> None:
        """It follows its response, and is said again before the next."""
        usage = obj(info.get("last_token_usage"))
        total = info.get("total_token_usage") or usage
        is_new = total != self._last_count
        # A fork may open with its parent's last count. Compaction counts a prompt alone.
        is_carried = self._last_count is None and total != usage and not self._of_events
        self._last_count = total
        if is_new and self._reads_events and count(usage.get("output_tokens")) and not is_carried:
            if not self._of_events or self._of_events[-1].is_counted:
                self._of_events.append(self._begin(line, record))
            self._of_events[-1].is_counted = True
        if is_new and (draft := self._open) and draft.messages == 1 and not draft.is_counted:
            draft.is_counted, marks = True, draft.response.marks
            billed = count(usage.get("output_tokens")), count(usage.get("reasoning_output_tokens"))
            if not marks.call_ids:
                draft.response.sample = partial(samples.of_answer, draft.said, marks, *billed)

    def _begin(self, line: int, record: _Record) -> _Draft:
        self._fork.see(self._turn, record.timestamp, record.ordinal)
        self._has_turns = True
        response = Response(
            line, self._session, None, claiming(self._model), Marks(), record.timestamp
        )
        response.lane = self._lane
        response.parent, response.subagent = self._parent, self._subagent
        response.inherited, response.origin = self._fork.is_copying, self._origin
        return _Draft(response, self._turn)

    def _close(self) -> None:
        if self._open:
            self._finish(self._open)
        self._open = None

    def _end_turn(self) -> None:
        for draft in () if self._turn_has_items else self._of_events:
            response, is_billed = draft.response, draft.is_counted or draft.has_end
            calls = response.marks.call_ids
            if response.inherited and not (response.claims and (draft.said or calls)):
                self._log.skip(BARE_COPY, response.line)
            elif draft.said or calls or is_billed or not self._has_items:  # Or it was aborted.
                self._close()
                self._finish(draft)
                if calls and not is_billed:
                    self._log.notes.doubt(self._log.name, JOINED_CALLS, response.line)
        self._of_events, self._turn_has_items = [], False

    def _finish(self, draft: _Draft) -> None:
        response, marks = draft.response, draft.response.marks
        mark = text(next(iter(marks.call_ids or marks.signatures), ""))
        # A subagent's copy keeps what was said, and drops the reasoning and the calls.
        response.key = hash((draft.turn, draft.said or mark) if draft.turn else mark or draft.said)
        response.repeats = not self._fork.is_sure and len(mark) >= RANDOM_ID
        self.done.append(response)


def _text_of(content: Any) -> str:
    return text(content) or "".join(text(part.get("text")) for part in objects(content))


def _take_marks(item: _Payload, marks: Marks) -> None:
    if item.id:
        marks.ids.append(item.id)
    if item.call_id:
        marks.call_ids.append(item.call_id)
    if item.type == "reasoning":
        marks.summarises |= bool(item.summary)
        marks.thinks |= any(part.get("text") for part in objects(item.content))
        if item.encrypted_content:
            marks.signatures.append(item.encrypted_content)
            marks.sealed = True
