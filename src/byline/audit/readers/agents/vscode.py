"""VS Code's chat sessions, as Copilot writes them: one document, or one and then its changes."""

from collections.abc import Iterator
from typing import Any

from byline.audit.log import Log
from byline.audit.notes import ODD_RECORD
from byline.audit.readers.agents.transcript import Transcript, at, stem, take_call
from byline.audit.response import Response, claiming
from byline.llm.providers.wire import Json, obj, objects, text

_START, _SET, _PUSH, _DELETE = range(4)


def recognises(name: str, record: Json) -> bool:
    session = obj(record.get("v")) if record.get("kind") == _START else record
    return "requests" in session and not {"responderUsername", "creationDate"}.isdisjoint(session)


def read(log: Log) -> Iterator[Response]:
    session: Json = {}
    lines: dict[int, int] = {}  # Where each request was last changed.
    for line, record in log.objects():
        if "requests" in record or record.get("kind") == _START:
            yield from _responses(log, session, lines)
            session, lines = obj(record.get("v", record)), {}
            continue
        try:
            _apply(session, record)
        except (LookupError, TypeError, ValueError, AttributeError):
            log.skip("a change that does not fit its session", line)
        else:
            match record["k"]:
                case ["requests", int(index), *_]:
                    lines[index] = line
                case ["requests"]:
                    lines[len(objects(session.get("requests"))) - 1] = line
    yield from _responses(log, session, lines)


def _apply(session: Json, change: Json) -> None:
    *path, last = change["k"]
    holder: Any = session
    for key in path:
        holder = holder[key]
    if change["kind"] == _SET:
        holder[last] = change.get("v")
    elif change["kind"] == _PUSH:  # With `i`, the list is first cut to that length.
        items = holder.get(last) or []
        holder[last] = items[: change.get("i")] + (change.get("v") or [])
    elif change["kind"] == _DELETE:
        holder.pop(last, None)
    else:
        raise ValueError


def _responses(log: Log, session: Json, lines: dict[int, int]) -> Iterator[Response]:
    transcript = Transcript(session.get("sessionId") or stem(log.name))
    for index, request in enumerate(objects(session.get("requests"))):
        line = lines.get(index) or log.line_of(request.get("requestId"), 1)
        # In agent mode a request takes several rounds, and each is a response.
        rounds = objects(at(request, "result.metadata.toolCallRounds"))
        if not rounds and any(_is_said(part) for part in objects(request.get("response"))):
            rounds = [{"id": request.get("responseId")}]
        elif not rounds and not _is_unanswered(request):
            log.skip(ODD_RECORD, line)
        for each in rounds:
            time = each.get("timestamp") or request.get("timestamp")
            response = transcript.add(line, None, time, each.get("id"))
            served = at(request, "result.metadata.resolvedModel")
            response.claims = claiming(request.get("modelId"), served)
            for call in objects(each.get("toolCalls")):
                take_call(response.marks, call.get("id"))
            thought = obj(each.get("thinking"))
            response.marks.take_parts(
                {"thinking": thought.get("text"), "signature": thought.get("encrypted")}
            )
            transcript.end()
    yield from transcript


def _is_unanswered(request: Json) -> bool:
    parts = request.get("response") or []
    return "message" in request and parts == objects(parts)


def _is_said(part: Json) -> bool:
    kind = text(part.get("kind"))
    return kind.startswith("toolInvocation") or (kind in ("", "thinking") and "value" in part)
