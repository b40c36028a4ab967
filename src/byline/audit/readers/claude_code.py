"""Claude Code writes a line for each block of a response, and the lines share a message id."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from byline.audit.log import Log
from byline.audit.response import Response, claiming
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json

_OWN_TYPES = ("file-history-snapshot", "queue-operation")
_KNOWN = frozenset((
    *_OWN_TYPES, "user", "system", "summary", "progress", "attachment", "ai-title", "custom-title",
    "last-prompt", "permission-mode", "agent-name", "tag", "pr-link",
))  # fmt: skip
_MOST_OPEN = 64  # Subagents at work together interleave their lines.


class _Block(Struct, gc=False):
    type: str = ""
    id: str | None = None
    thinking: str | None = None
    signature: Any = None
    data: Any = None


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[_Block] | str | None = None


class _Progress(Struct, rename="camel", gc=False):
    agent_id: str | None = None
    message: "_Record | str | None" = None


class _Record(Struct, rename="camel", gc=False):
    type: str = ""
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    timestamp: Any = None
    request_id: str | None = None
    message: _Message | str | None = None
    data: _Progress | None = None


def recognises(record: Json) -> bool:
    is_entry = "sessionId" in record and ("parentUuid" in record or "isSidechain" in record)
    return is_entry or "leafUuid" in record or record.get("type") in _OWN_TYPES


def read(log: Log) -> Iterator[Response]:
    under_way: dict[str | int, Response] = {}
    for line, record in log.records(_Record):
        said, agent = record, record.agent_id
        if record.data and isinstance(record.data.message, _Record):
            said, agent = record.data.message, record.data.agent_id or "subagent"
        if said.type != "assistant":
            if record.type not in _KNOWN:
                log.skip_unknown(record.type, line)
            continue
        message = said.message
        if not isinstance(message, _Message):
            log.skip("a record of an unknown shape", line)
            continue
        if message.model == "<synthetic>":
            continue
        if (response := under_way.get(message.id or line)) is None:
            response = under_way[message.id or line] = _begin(line, message, said)
            response.session = record.session_id
            if record.is_sidechain or said is not record:
                response.session = f"{record.session_id}/{agent or 'subagent'}"
                response.parent, response.subagent = record.session_id, True
            if len(under_way) > _MOST_OPEN:
                yield under_way.pop(next(iter(under_way)))
        if isinstance(message.content, list):
            _take(message.content, response.marks)
    yield from under_way.values()


def _begin(line: int, message: _Message, record: _Record) -> Response:
    # Its usage is no evidence: the client fills in what the provider did not send.
    marks = Marks([written for written in (message.id, record.request_id) if written])
    claims = claiming(message.model)
    return Response(line, None, message.id, claims, marks, record.timestamp, repeats=True)


def _take(blocks: list[_Block], marks: Marks) -> None:
    for block in blocks:
        if block.id:
            marks.call_ids.append(block.id)
        elif block.type == "thinking":
            marks.thinks |= bool(block.thinking)
            if block.signature:
                marks.signatures.append(block.signature)
        elif block.type == "redacted_thinking":
            marks.signatures.append(block.data)
            marks.sealed = True
