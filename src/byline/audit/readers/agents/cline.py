"""Cline and its forks, Roo Code and Kilo Code: a task's history, or a session of Cline's CLI."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from byline.audit.log import Log
from byline.audit.notes import REPEATED
from byline.audit.readers.agents.transcript import Transcript, at, stem, take_id, take_message
from byline.audit.response import Response
from byline.audit.sources import Unreadable
from byline.llm.providers.wire import Json, objects, text

_HISTORY = "api_conversation_history"
_MODEL = re.compile(r"^<model>([\w.:/@\[\] -]{1,200})</model>$", re.MULTILINE)


def is_task(name: str, record: Json) -> bool:
    return "role" in record and bool(stem(name) == _HISTORY or at(record, "modelInfo.modelId"))


def is_session(name: str, record: Json) -> bool:
    return {"sessionId", "messages", "updated_at", "version"} <= record.keys()


def is_display(name: str, record: Json) -> bool:
    return stem(name) == "ui_messages"


def refuse_display(log: Log) -> Iterator[Response]:
    if Path(log.name).with_name(f"{_HISTORY}.json").is_file():
        raise Unreadable(REPEATED)
    raise Unreadable(f"it is what Cline or a fork showed; the responses are in {_HISTORY}.json")


def read_task(log: Log) -> Iterator[Response]:
    task = PurePath(log.name).parent.name if stem(log.name) == _HISTORY else None
    return _read(Transcript(task), log.objects())


def read_session(log: Log) -> Iterator[Response]:
    for line, record in log.objects():
        transcript = Transcript(record.get("sessionId"))
        transcript.subagent = record.get("agent") in ("subagent", "teammate")
        messages = objects(record.get("messages"))
        yield from _read(transcript, ((log.line_of(m.get("id"), line), m) for m in messages))


def _read(transcript: Transcript, messages: Iterator[tuple[int, Json]]) -> Iterator[Response]:
    asked = None
    for line, message in messages:
        if message.get("role") == "user":
            transcript.end()
            asked = _model_in(message) or asked
        elif message.get("type") == "reasoning":  # An item of the response that follows.
            transcript.add(line).marks.take_parts(message)
        elif message.get("role") == "assistant" and message.get("content"):
            named = at(message, "modelInfo.modelId") or at(message, "modelInfo.id")
            model = named or message.get("model") or asked
            response = transcript.add(line, model, message.get("ts"), message.get("id"))
            take_message(response.marks, message)
            take_id(response.marks, message.get("id"))
            transcript.end()
    yield from transcript


def _model_in(message: Json) -> str | None:
    """The forks name the model only in the details that they append to a user's message."""
    for block in reversed(objects(message.get("content"))):
        if (said := text(block.get("text"))).startswith("<environment_details>"):
            return next(reversed(_MODEL.findall(said)), None)
    return None
