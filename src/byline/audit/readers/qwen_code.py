"""Qwen Code has Claude Code's records round Gemini's parts. Its first versions had Gemini CLI's."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from byline.audit.log import Log
from byline.audit.notes import ODD_RECORD
from byline.audit.readers import gemini_cli
from byline.audit.repeats import RANDOM_ID
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, obj, objects

_OTHERS = ("user", "tool_result", "system")


class _Message(Struct, gc=False):
    parts: list[Any] | None = None


class _Record(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    agent_round: Any = None
    timestamp: Any = None
    model: str | None = None
    message: _Message | None = None
    forked_from: Any = None
    client_initiated_skills: Any = None


def recognises(record: Json) -> bool:
    is_entry = "sessionId" in record and "parentUuid" in record
    return is_entry and ("parts" in obj(record.get("message")) or "systemPayload" in record)


def is_document(record: Json) -> bool:
    said = objects(record.get("messages"))
    return "sessionId" in record and any(message.get("type") == "qwen" for message in said)


def read_document(log: Log) -> Iterator[Response]:
    return gemini_cli.read(log, speaker="qwen")


def read(log: Log) -> Iterator[Response]:
    under_way: dict[tuple[str | None, str | None], Response] = {}
    for line, record in log.records(_Record):
        speaker = record.session_id, record.agent_id
        if record.type not in ("assistant", *_OTHERS):
            log.skip_unknown(record.type, line)
            continue
        if record.type == "system" or record.client_initiated_skills:
            continue
        if speaker in under_way and not _continues(under_way[speaker], record):
            yield under_way.pop(speaker)
        if record.type != "assistant":
            continue
        if record.message is None or record.message.parts is None:
            if record.message or not record.model:  # One that was aborted has only its model.
                log.skip(ODD_RECORD, line)
        elif record.message.parts:
            if speaker not in under_way:
                under_way[speaker] = _begin(line, record)
            marks = under_way[speaker].marks
            marks.take_parts(record.message.parts)
            # It marks any provider's reasoning as Gemini marks a summary.
            marks.thinks, marks.summarises = marks.thinks or marks.summarises, False
    yield from under_way.values()


def _continues(response: Response, record: _Record) -> bool:
    """A subagent writes a record for a round's text, and then one for each of its calls."""
    if record.type != "assistant":
        return False
    if record.uuid and record.uuid == response.id:
        return True
    parts = objects(record.message.parts if record.message else None)
    is_call = bool(parts) and "functionCall" in parts[0]
    return response.subagent and is_call and record.agent_round is None and not record.model


def _begin(line: int, record: _Record) -> Response:
    claims = claiming(record.model)
    response = Response(line, record.session_id, record.uuid, claims, Marks(), record.timestamp)
    if record.is_sidechain:
        response.session = f"{record.session_id}/{record.agent_id or 'subagent'}"
        response.parent, response.subagent = record.session_id, True
    response.origin = label(obj(record.forked_from).get("sessionId"))
    response.inherited = bool(response.origin)
    response.key = hash((record.uuid, str(record.timestamp)))
    response.repeats = len(record.uuid or "") >= RANDOM_ID
    return response
