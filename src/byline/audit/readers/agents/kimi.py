"""Kimi Code and the older Kimi CLI write a response as the events of one step, in wire.jsonl."""

from collections.abc import Iterator
from pathlib import Path, PurePath

from byline.audit.log import Log
from byline.audit.notes import REPEATED
from byline.audit.readers.agents.messages import take
from byline.audit.readers.agents.transcript import (
    Transcript,
    at,
    stem,
    take_block,
    take_call,
    take_id,
)
from byline.audit.response import Response, label
from byline.audit.sources import Unreadable
from byline.llm.providers.wire import Json, obj


def recognises(name: str, record: Json) -> bool:
    return record.get("type") == "metadata" and "protocol_version" in record


def is_context(name: str, record: Json) -> bool:
    is_named = stem(name).partition("_")[0] == "context" and "role" in record
    return is_named and Path(name).with_name("wire.jsonl").is_file()


def refuse_context(log: Log) -> Iterator[Response]:
    raise Unreadable(REPEATED)


def read(log: Log) -> Iterator[Response]:
    transcript, model = _transcript(PurePath(log.name)), None
    step: Response | None = None
    for line, record in log.objects():
        kind, event = at(record, "event.type") or record.get("type"), obj(record.get("event"))
        if "type" not in record:  # Kimi CLI's.
            kind, event = at(record, "message.type"), obj(at(record, "message.payload"))
        time = record.get("time") or record.get("timestamp")
        if kind in ("config.update", "llm.request"):
            model = record.get("model") or record.get("modelAlias") or model
        elif kind in ("content.part", "ContentPart"):
            step = transcript.add(line, model, time, event.get("stepUuid"))
            take_block(step.marks, obj(event.get("part", event)))
        elif kind in ("tool.call", "ToolCall"):
            step = transcript.add(line, model, time, event.get("stepUuid"))
            take_call(step.marks, event.get("toolCallId") or event.get("id"))
        elif kind == "context.append_message":
            take(transcript, line, obj(record.get("message")), model, time)
        elif kind in ("step.end", "StatusUpdate") and step:
            take_id(step.marks, event.get("messageId") or event.get("message_id"))
        elif kind in ("step.begin", "StepBegin", "turn.prompt", "TurnBegin"):
            transcript.end()
            step = None
    yield from transcript


def _transcript(path: PurePath) -> Transcript:
    """The file is SESSION/wire.jsonl, or SESSION/agents/AGENT/wire.jsonl."""
    if stem(path.name) != "wire":
        return Transcript(None)
    folder = path.parent
    if folder.parent.name not in ("agents", "subagents"):
        return Transcript(folder.name)
    session = label(folder.parent.parent.name)
    if folder.name == "main":
        return Transcript(session)
    return Transcript(f"{session}/{folder.name}", session)
