"""Gemini CLI: one document, or lines in which a message is written again when it changes."""

from collections.abc import Iterator
from pathlib import PurePath

from byline.audit.log import Log
from byline.audit.readers.forks import is_before
from byline.audit.repeats import RANDOM_ID
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, obj, objects

_OTHERS = ("user", "info", "error", "warning", "system")


def recognises(record: Json) -> bool:
    return {"sessionId", "projectHash"} <= record.keys() or (
        record.get("type") == "gemini" and "id" in record
    )


def read(log: Log, speaker: str = "gemini") -> Iterator[Response]:
    head: Json = {}
    found: dict[tuple[str | None, str | int], Response] = {}
    for line, record in log.objects():
        if "sessionId" in record:
            head = record
        elif "type" not in record and not any(key.startswith("$") for key in record):
            log.skip_unknown(None, line)
        listed = objects(obj(record.get("$set", record)).get("messages"))
        for message in listed or [record]:
            if message.get("type") == speaker:
                response = _response(log, line, head, message)
                found[response.session, response.id or len(found)] = response
            elif (listed or "type" in message) and message.get("type") not in _OTHERS:
                log.skip_unknown(message.get("type"), line)
    yield from found.values()


def _parent_of(file: str) -> str | None:
    folder = PurePath(file).parent  # A subagent's file is chats/PARENT/ID.json.
    return folder.name if folder.parent.name == "chats" else None


def _response(log: Log, line: int, head: Json, message: Json) -> Response:
    marks = Marks(summarises=bool(message.get("thoughts")))
    marks.take_parts(message.get("content"))
    # The client names a call itself if the model does not, but no rule matches such a name.
    marks.take_parts(message.get("toolCalls"), "tool_calls")
    subagent = head.get("kind") == "subagent"
    return Response(
        log.line_of(message.get("id"), line),
        label(head.get("sessionId")),
        label(message.get("id")),
        claiming(message.get("model")),
        marks,
        message.get("timestamp"),
        _parent_of(log.name) if subagent else None,
        subagent,
        repeats=len(label(message.get("id")) or "") >= RANDOM_ID,
        key=hash((label(message.get("id")), str(message.get("timestamp")))),
        inherited=is_before(message.get("timestamp"), head.get("startTime")),
    )
