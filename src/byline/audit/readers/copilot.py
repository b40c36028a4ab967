"""Copilot CLI writes events. An event's `parentId` is the event before it, and not a session."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from byline.audit.log import Log
from byline.audit.notes import ODD_RECORD
from byline.audit.readers.forks import is_before
from byline.audit.repeats import RANDOM_ID
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, obj, objects, text

_MODEL_EVENTS = (
    "session.start", "session.resume", "session.model_change", "session.auto_mode_resolved",
)  # fmt: skip
_BREAKS = ("user.message", "assistant.turn_start", "assistant.turn_end", "abort")
_PLAIN = ("abort", "result")  # Every other type is AREA.NAME, and most versions add some.


class _Data(Struct, rename="camel", gc=False):
    session_id: Any = None
    start_time: Any = None
    model: Any = None
    selected_model: Any = None
    new_model: Any = None
    chosen_model: Any = None
    message_id: Any = None
    api_call_id: Any = None
    chunk_index: Any = None
    tool_call_id: Any = None
    parent_tool_call_id: Any = None
    content: Any = None
    tool_requests: Any = None
    reasoning_text: Any = None
    reasoning_opaque: Any = None
    encrypted_content: Any = None


class _Event(Struct, rename="camel", gc=False):
    type: str = ""
    timestamp: Any = None
    agent_id: Any = None
    data: _Data | None = None


class _Speaker(Struct):
    """The main agent or a subagent, whose events are interleaved."""

    model: str = ""
    response: Response | None = None
    api_call: Any = None
    in_turn: bool = False
    is_over: bool = False
    is_named: bool = False  # The response named its own model.


def recognises(record: Json) -> bool:
    kind, data = record.get("type"), obj(record.get("data"))
    if kind == "session.start":
        return "sessionId" in data and ("producer" in data or "copilotVersion" in data)
    return kind == "assistant.message" and {"messageId", "toolRequests"} <= data.keys()


def read(log: Log) -> Iterator[Response]:
    start = _Data()
    speakers: dict[str | None, _Speaker] = {}
    for line, event in log.records(_Event):
        kind, data = event.type, event.data or _Data()
        if kind == "session.start":
            yield from (each.response for each in speakers.values() if each.response)
            start, speakers = data, {}
        agent = label(event.agent_id or data.parent_tool_call_id)
        if kind == "subagent.started":
            agent = agent or label(data.tool_call_id) or "subagent"
        speaker = speakers.get(agent) or speakers.setdefault(agent, _Speaker())
        if kind == "assistant.message":
            if data.content is None and data.tool_requests is None:
                log.skip(ODD_RECORD, line)
            elif data.content or data.tool_requests or data.reasoning_text or _sealed(data):
                if speaker.response and not _continues(speaker, data):
                    yield speaker.response
                    speaker.response = None
                if speaker.response is None:
                    speaker.response = _begin(line, event, data, start, agent, speaker)
                _take(data, speaker.response.marks)
        elif "." in kind or kind in _PLAIN:
            _follow(kind, data, speaker)
        else:
            log.skip_unknown(kind, line)
    yield from (each.response for each in speakers.values() if each.response)


def _follow(kind: str, data: _Data, speaker: _Speaker) -> None:
    if kind in _MODEL_EVENTS or kind == "subagent.started":
        named = data.selected_model or data.new_model or data.chosen_model or data.model
        speaker.model = text(named) or speaker.model
    elif kind in _BREAKS:
        speaker.is_over, speaker.in_turn = True, kind == "assistant.turn_start"
    elif kind.startswith("tool.execution"):
        speaker.is_over = True
        response = speaker.response
        # Older versions name the model only here.
        is_own = response and data.tool_call_id in response.marks.call_ids
        if response and is_own and text(data.model) and not speaker.is_named:
            response.claims = claiming(data.model)


def _continues(speaker: _Speaker, data: _Data) -> bool:
    """One call to the model can give several messages."""
    if speaker.response and data.message_id and data.message_id == speaker.response.id:
        return True
    if speaker.is_over:
        return False
    if data.api_call_id or speaker.api_call:
        return bool(data.api_call_id == speaker.api_call)
    return speaker.in_turn or bool(data.chunk_index)


def _begin(
    line: int, event: _Event, data: _Data, start: _Data, agent: str | None, speaker: _Speaker
) -> Response:
    speaker.api_call, speaker.is_over, speaker.is_named = data.api_call_id, False, bool(data.model)
    session, own = label(start.session_id), label(data.message_id)
    # A subagent can have another model than its session, so it never borrows that name.
    claims = claiming(data.model or speaker.model)
    response = Response(line, session, own, claims, Marks(), event.timestamp)
    if agent:
        response.session = f"{session or 'session'}/{agent}"
        response.parent, response.subagent = session, True
    response.key = hash((own, str(event.timestamp)))
    response.repeats = len(own or "") >= RANDOM_ID
    response.inherited = is_before(event.timestamp, start.start_time)
    return response


def _sealed(data: _Data) -> list[Any]:
    return [each for each in (data.reasoning_opaque, data.encrypted_content) if each]


def _take(data: _Data, marks: Marks) -> None:
    for request in objects(data.tool_requests):
        marks.take_call_id(request.get("toolCallId"))
    if (own := text(data.api_call_id)) and own not in marks.ids:
        marks.ids.append(own)
    marks.signatures += _sealed(data)
    marks.sealed |= bool(data.encrypted_content)
    marks.thinks |= bool(data.reasoning_text)
