"""pi and OpenClaw, which share a format. Every branch of a session is read."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from byline.audit.log import Log
from byline.audit.notes import ODD_RECORD
from byline.audit.readers import samples
from byline.audit.readers.forks import is_before
from byline.audit.repeats import RANDOM_ID
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, count, obj, objects, text

_KNOWN = frozenset((
    "thinking_level_change", "compaction", "branch_summary", "custom", "custom_message", "label",
    "session_info",
))  # fmt: skip
_NOT_MODELS = ("delivery-mirror", "gateway-injected")  # OpenClaw's own words and copies.
_SUBAGENT = "[Subagent Context]"  # How OpenClaw's first message to one begins.


class _Message(Struct, rename="camel", gc=False):
    role: str = ""
    content: Any = None
    model: str | None = None
    response_model: str | None = None
    response_id: str | None = None
    provider: Any = None
    stop_reason: Any = None
    usage: Any = None


class _Record(Struct, rename="camel", gc=False):
    type: str = ""
    id: Any = None
    timestamp: Any = None
    message: _Message | None = None
    model_id: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None  # Its name in older versions.


def recognises(record: Json) -> bool:
    if record.get("type") == "message":
        return {"api", "provider", "stopReason"} <= obj(record.get("message")).keys()
    return record.get("type") == "session" and {"id", "cwd", "timestamp"} <= record.keys()


def read(log: Log) -> Iterator[Response]:
    session = parent = model = None
    subagent = forked_at = origin = None
    is_fork = False
    for line, record in log.records(_Record):
        message = record.message
        if record.type == "session":
            session, model, subagent = label(record.id), record.model_id, None
            parent = record.parent_session and _session_in(record.parent_session)
            origin = parent or (record.branched_from and _session_in(record.branched_from))
            forked_at, is_fork = origin and record.timestamp, False
        elif record.type == "model_change":
            model = record.model_id
        elif record.type != "message" or message is None:
            if record.type not in _KNOWN:
                log.skip_unknown(record.type, line)
        elif message.role == "user" and subagent is None:
            said = text(message.content) or "".join(
                text(part.get("text")) for part in objects(message.content)
            )
            subagent = _SUBAGENT in said[:200]
        elif not message.role or (message.role == "assistant" and message.content is None):
            log.skip(ODD_RECORD, line)
        elif message.model in _NOT_MODELS:
            continue
        elif message.role == "assistant" and message.content:  # One that was aborted is empty.
            marks = Marks([message.response_id] if message.response_id else [])
            marks.take_parts(message.content)
            inherited = is_before(record.timestamp, forked_at)
            is_fork |= inherited  # A subagent names its parent too, but copies nothing.
            billed = count(obj(message.usage).get("output"))
            sample = partial(samples.of_parts, message.content, marks, billed)
            yield Response(
                line,
                session,
                message.response_id or label(record.id),
                claiming(message.model or model, message.response_model),
                marks,
                record.timestamp,
                parent,
                bool(subagent or (parent and not is_fork)),
                repeats=bool(origin) or len(message.response_id or "") >= RANDOM_ID,
                key=hash((label(record.id), str(record.timestamp), *marks.ids, *marks.call_ids)),
                inherited=inherited,
                origin=origin,
                sample=sample if message.stop_reason == "stop" else None,
                hides_reasoning=True,
                lane=label(message.provider),
            )


def _session_in(path: str) -> str:
    """A session's file is named TIME_ID.jsonl."""
    return PurePath(path).stem.rpartition("_")[2] if path.endswith(".jsonl") else path
