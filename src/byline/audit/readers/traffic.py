"""What providers sent: bare replies, recorded exchanges and HAR files."""

import binascii
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

from byline.audit.log import Log, event_data
from byline.audit.notes import NO_REPLY
from byline.audit.response import Response, claiming, label
from byline.core.conversation import ModelError
from byline.llm.fingerprints import Marks
from byline.llm.fingerprints.wire_samples import sample_of_bodies
from byline.llm.providers.wire import Json, count, loads, obj, objects, text

_MODEL_IN_URL = re.compile(r"/(?:models?|deployments)/([^/?]+?)(?::[a-z]\w+(?:\?|$)|/\w)")
_HOST = re.compile(r"\w+://(?:[^/?#]*@)?([^/?#]+)")  # With its port, and without a password.
_MOST_EVENTS = 20_000  # A longer stream is not held in memory to be counted.
_FIRST_EVENTS = ("message_start", "response.created")
_WHOLE = ("chat.completion", "response", "response.compaction")
_FALLBACKS = ("models", "fallbacks")


def is_reply(body: Json) -> bool:
    return (
        isinstance(body.get("choices"), list)
        or isinstance(body.get("candidates"), list)
        or body.get("type") in _FIRST_EVENTS
        or text(body.get("type")).startswith(("response.", "content_block_"))
        or "contentBlockIndex" in body
        or _is_whole(body)
    )


def is_bare_reply(record: Json) -> bool:
    """One that names a session is some agent's record, and the generic reader makes more of it."""
    return is_reply(record) and not any("session" in key.lower() for key in record)


def is_exchange(record: Json) -> bool:
    return {"body", "status"} <= record.keys() and not record.keys().isdisjoint(("stream", "url"))


def is_har(record: Json) -> bool:
    return isinstance(obj(record.get("log")).get("entries"), list)


def read_replies(log: Log) -> Iterator[Response]:
    response = None
    bodies: list[Json] = []
    for line, body in log.objects():
        own = body.get("id") or body.get("responseId")
        if is_reply(body) and (
            response is None
            or _is_whole(body)
            or body.get("type") in _FIRST_EVENTS
            or (own and response.marks.ids and own not in response.marks.ids)
        ):
            if response:
                yield _named(response, bodies, {}, "")
            response, bodies = Response(line, None, None, (), Marks()), []
        if response:
            if len(bodies) <= _MOST_EVENTS:
                bodies.append(body)
            response.marks.take_body(body)
            response.time = response.time or _time(body)
    if response:
        yield _named(response, bodies, {}, "")


def read_exchanges(log: Log) -> Iterator[Response]:
    for line, record in log.objects():
        headers = obj(record.get("headers"))
        bodies = _bodies(record.get("body"))
        response = _answer(log, line, record.get("status"), bodies, headers)
        if response:
            response.id = label(record.get("id"))
            if response.id and "#" in response.id:
                response.session = response.id.rpartition("#")[0]
            yield _named(response, bodies, obj(record.get("request")), text(record.get("url")))


def read_har(log: Log) -> Iterator[Response]:
    for start, record in log.objects():
        for entry in objects(obj(record.get("log")).get("entries")):
            request, reply = obj(entry.get("request")), obj(entry.get("response"))
            line = log.line_of(request.get("url"), start)
            headers = [text(header.get("name")) for header in objects(reply.get("headers"))]
            bodies = _bodies(_content(obj(reply.get("content"))))
            if response := _answer(log, line, reply.get("status"), bodies, headers):
                response.time = entry.get("startedDateTime") or response.time
                asked = _bodies(obj(request.get("postData")).get("text"))
                yield _named(response, bodies, asked[0] if asked else {}, text(request.get("url")))


def _answer(
    log: Log, line: int, status: Any, bodies: list[Json], headers: Iterable[str]
) -> Response | None:
    if count(status) >= 300 or not any(map(is_reply, bodies)):
        log.skip(NO_REPLY, line)
        return None
    marks = Marks(headers=headers)
    for body in bodies:
        marks.take_body(body)
    return Response(line, None, None, (), marks, next(filter(None, map(_time, bodies)), None))


def _named(response: Response, bodies: list[Json], request: Json, url: str) -> Response:
    marks = response.marks
    in_url = _MODEL_IN_URL.search(url)
    asked = text(request.get("model")) or (unquote(in_url[1]) if in_url else "")
    # A request that lists other models has agreed to any of them.
    may_differ = marks.reported and any(request.get(key) for key in _FALLBACKS)
    response.claims = claiming(marks.reported, "" if may_differ else asked)
    response.asked = response.claims[-1].name if response.claims else None
    if host := _HOST.match(url):
        response.lane = label(host[1].lower())
    if len(bodies) <= _MOST_EVENTS:
        response.sample = partial(sample_of_bodies, bodies, request)
    response.id = response.id or label(next(filter(None, marks.ids), None))
    marks.take_request(request)
    marks.url = url.partition("?")[0]
    return response


def _is_whole(body: Json) -> bool:
    return (
        body.get("object") in _WHOLE
        or (body.get("type") == "message" and "stop_reason" in body)
        or {"output", "stopReason"} <= body.keys()
    )


def _time(body: Json) -> Any:
    body = obj(body.get("response")) or body
    return body.get("created") or body.get("created_at") or body.get("createTime")


def _content(content: Json) -> str:
    if content.get("encoding") != "base64":
        return text(content.get("text"))
    try:
        return binascii.a2b_base64(text(content.get("text"))).decode(errors="replace")
    except ValueError:
        return ""


def _bodies(written: Any) -> list[Json]:
    """The body, or the events of a stream. The body itself tells which it is."""
    if not isinstance(written, str):
        return objects(written if isinstance(written, list) else [written])
    data = written.lstrip("\ufeff \t\r\n").encode()
    pieces = [(0, data)] if data[:1] in b"{[" else event_data(enumerate(data.splitlines()))
    bodies: list[Json] = []
    for _, piece in pieces:
        with suppress(ModelError):
            value = loads(piece)
            bodies += objects(value if isinstance(value, list) else [value])
    return bodies
