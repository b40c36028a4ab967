"""Codex writes items and not responses, so a response is a run of items that the model made."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from byline.audit.log import Log
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, obj, objects

_OWN_TYPES = ("session_meta", "turn_context", "response_item")
_KNOWN = frozenset((*_OWN_TYPES, "event_msg", "compacted", "world_state"))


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


class _Record(Struct, gc=False):
    payload: _Payload | None = None
    type: str = ""
    timestamp: Any = None


def recognises(record: Json) -> bool:
    return record.get("type") in _OWN_TYPES and "payload" in record


def read(log: Log) -> Iterator[Response]:
    meta = model = response = None
    has_ends = False  # Newer versions mark the end of each response.
    is_over = False
    for line, record in log.records(_Record):
        item = record.payload or _Payload()
        if record.type == "session_meta":
            meta = meta or item  # A fork's second one is its parent's.
        elif record.type == "turn_context":
            model = item.model
        elif record.type == "token_usage_record":
            has_ends = is_over = True
            if response and item.response_id and not response.id:
                response.id = item.response_id
                response.marks.ids.append(item.response_id)
        elif record.type != "response_item":
            if record.type not in _KNOWN:
                log.skip_unknown(record.type, line)
        elif item.type == "reasoning" or item.type.endswith("_call") or item.role == "assistant":
            if response and is_over:
                yield response
            if response is None or is_over:
                response, is_over = _begin(line, meta, model, record), False
            _take(item, response.marks)
        else:
            is_over |= item.type == "message" or (item.type.endswith("_output") and not has_ends)
    if response:
        yield response


def _begin(line: int, meta: _Payload | None, model: str | None, record: _Record) -> Response:
    spawned = obj(meta and meta.source).get("subagent")
    parent = label(obj(obj(spawned).get("thread_spawn")).get("parent_thread_id"))
    session = meta.id if meta else None
    claims = claiming(model)
    return Response(line, session, None, claims, Marks(), record.timestamp, parent, bool(spawned))


def _take(item: _Payload, marks: Marks) -> None:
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
