"""Agents that log a list of messages, and differ mostly in where they name the model."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from byline.audit.log import Log
from byline.audit.readers.agents.transcript import Transcript, at, sidecar, stem, take_message
from byline.audit.response import Response
from byline.llm.providers.wire import Json, obj, objects, text


def take(transcript: Transcript, line: int, message: Json, model: Any, time: Any = None) -> None:
    """Adds a message of the model's. Anyone else's ends the response."""
    if message.get("role") not in ("assistant", "thinking"):
        transcript.end()
    elif any(map(message.get, ("content", "tool_calls", "toolCalls", "reasoning_details"))):
        take_message(transcript.add(line, model, time, message.get("id")).marks, message)


def is_continue(name: str, record: Json) -> bool:
    return {"sessionId", "workspaceDirectory", "history"} <= record.keys()


def read_continue(log: Log) -> Iterator[Response]:
    for line, record in log.objects():
        transcript = Transcript(record.get("sessionId"), None, record.get("chatModelTitle"))
        for item in objects(record.get("history")):
            message = obj(item.get("message"))
            prompt = next(iter(objects(item.get("promptLogs"))), {})
            model = at(prompt, "completionOptions.model") or prompt.get("modelTitle")
            model = model or at(message, "usage.model")
            take(transcript, log.line_of(message.get("id"), line), message, model)
        yield from transcript


def is_amp(name: str, record: Json) -> bool:
    return text(record.get("id")).startswith("T-") and "messages" in record


def read_amp(log: Log) -> Iterator[Response]:
    for line, thread in log.objects():
        transcript = Transcript(thread.get("id"), thread.get("mainThreadID"))
        for message in objects(thread.get("messages")):
            model, time = at(message, "usage.model"), at(message, "usage.timestamp")
            take(transcript, log.line_of(time, line), message, model, time)
            transcript.end()
        yield from transcript


def is_droid(name: str, record: Json) -> bool:
    titled = "title" in record or "sessionTitle" in record
    return record.get("type") == "session_start" and "id" in record and titled


def read_droid(log: Log) -> Iterator[Response]:
    settings = sidecar(PurePath(log.name).with_name(f"{stem(log.name)}.settings.json"))
    transcript = Transcript(None)
    for line, record in log.objects():
        if record.get("type") == "session_start":
            yield from transcript
            parent = record.get("callingSessionId")
            transcript = Transcript(record.get("id"), parent, settings.get("model"))
        elif message := obj(record.get("message")):
            model = message.get("modelId") or message.get("model")
            message["id"] = record.get("id")
            take(transcript, line, message, model, record.get("timestamp"))
            if any(block.get("type") != "thinking" for block in objects(message.get("content"))):
                transcript.end()
    yield from transcript


def is_vibe(name: str, record: Json) -> bool:
    if "role" not in record or stem(name) != "messages":
        return False
    return "message_id" in record or PurePath(name).parent.name.startswith("session_")


def read_vibe(log: Log) -> Iterator[Response]:
    meta = sidecar(PurePath(log.name).with_name("meta.json"))
    alias = at(meta, "config.active_model") or meta.get("model")
    names = (m.get("name") for m in objects(at(meta, "config.models")) if m.get("alias") == alias)
    # A subagent's folder is PARENT/agents/NAME. `parent_session_id` is set by compaction too.
    above = PurePath(log.name).parent.parent
    parent = sidecar(above.parent / "meta.json") if above.name == "agents" else {}
    transcript = Transcript(meta.get("session_id"), parent.get("session_id"), next(names, alias))
    for line, message in log.objects():
        take(transcript, line, message | {"id": message.get("message_id")}, None)
        transcript.end()
    yield from transcript
