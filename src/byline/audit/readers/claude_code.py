"""Claude Code writes a line for each block of a response, and the lines share a message id."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from byline.audit.log import Log
from byline.audit.notes import ODD_RECORD
from byline.audit.readers import samples
from byline.audit.repeats import RANDOM_ID
from byline.audit.response import Response, claiming, label
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, count, obj, text

_OWN_TYPES = ("file-history-snapshot", "queue-operation")
_KNOWN = frozenset((
    *_OWN_TYPES, "user", "system", "summary", "progress", "attachment", "ai-title", "custom-title",
    "last-prompt", "permission-mode", "agent-name", "tag", "pr-link", "mode", "frame-link",
    "relocated", "worktree-state", "bridge-session",
))  # fmt: skip
_MOST_OPEN = 64  # Subagents at work together interleave their lines.


class _Block(Struct, gc=False):
    type: str = ""
    id: str | None = None
    text: Any = None
    thinking: str | None = None
    signature: Any = None
    data: Any = None


class _Message(Struct, gc=False):
    stop_reason: Any = None
    usage: Any = None
    id: str | None = None
    model: str | None = None
    content: list[_Block] | str | None = None
    tool_calls: Any = None  # In agents that borrow the format.


class _Progress(Struct, rename="camel", gc=False):
    agent_id: str | None = None
    message: "_Record | str | None" = None


class _Record(Struct, rename="camel", gc=False):
    type: str = ""
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    timestamp: Any = None
    uuid: Any = None
    model: Any = None
    forked_from: Any = None
    request_id: str | None = None
    message: _Message | str | None = None
    data: _Progress | None = None


def recognises(record: Json) -> bool:
    is_entry = "sessionId" in record and ("parentUuid" in record or "isSidechain" in record)
    return is_entry or "leafUuid" in record or record.get("type") in _OWN_TYPES


def read(log: Log) -> Iterator[Response]:
    under_way: dict[str | int, Response] = {}
    texts: dict[str | int, str] = {}
    began = ""  # A resumed session's file can open with a record that is newer than its copies.
    for line, record in log.records(_Record):
        began = began or text(record.timestamp)
        said, agent = record, record.agent_id
        if record.data and isinstance(record.data.message, _Record):
            said, agent = record.data.message, record.data.agent_id or "subagent"
        if said.type != "assistant":
            if record.type not in _KNOWN:
                log.skip_unknown(record.type, line)
            continue
        message = said.message
        if not isinstance(message, _Message) or not _is_understood(message, said):
            log.skip(ODD_RECORD, line)
            continue
        if message.model == "<synthetic>":
            continue
        if (response := under_way.get(message.id or line)) is None:
            response = under_way[message.id or line] = _begin(line, message, said)
            response.session = record.session_id
            if record.is_sidechain or said is not record:
                response.session = f"{record.session_id}/{agent or 'subagent'}"
                response.parent, response.subagent = record.session_id, True
            if record.forked_from:
                response.origin = label(obj(record.forked_from).get("sessionId"))
                response.inherited = True
            elif "" < text(said.timestamp) < began:
                response.inherited = True
            if len(under_way) > _MOST_OPEN:
                texts.pop(oldest := next(iter(under_way)), None)
                yield under_way.pop(oldest)
        if isinstance(message.content, list):
            _take(message.content, response.marks)
            _take_answer(message, message.content, response, texts)
        if message.tool_calls:
            response.marks.take_parts(message.tool_calls, "tool_calls")
    yield from under_way.values()


def _is_understood(message: _Message, record: _Record) -> bool:
    """Other agents write the same records, with the model or the content elsewhere."""
    if (record.model and not message.model) or (message.content is None and not message.tool_calls):
        return False
    return not isinstance(message.content, list) or all(block.type for block in message.content)


def _begin(line: int, message: _Message, record: _Record) -> Response:
    # Its usage is no evidence: the client fills in what the provider did not send.
    marks = Marks([written for written in (message.id, record.request_id) if written])
    claims = claiming(message.model)
    response = Response(line, None, message.id, claims, marks, record.timestamp, repeats=True)
    if len(message.id or "") < RANDOM_ID:  # A gateway's. The line's own id is kept in a copy.
        own = label(obj(record.forked_from).get("messageUuid") or record.uuid) or ""
        response.key = hash(own) if len(own) >= RANDOM_ID else None
    return response


def _take_answer(
    message: _Message, blocks: list[_Block], response: Response, texts: dict[str | int, str]
) -> None:
    """Only the line that has a stop reason has the final count of tokens."""
    key = message.id or response.line
    for block in blocks:
        if block.text and block.text != texts.get(key):
            texts[key] = texts.get(key, "") + text(block.text)
    if message.stop_reason == "end_turn" and key in texts:
        billed = count(obj(message.usage).get("output_tokens"))
        response.sample = partial(samples.of_answer, texts[key], response.marks, billed)


def _take(blocks: list[_Block], marks: Marks) -> None:
    for block in blocks:
        if block.id and block.type not in ("text", "thinking"):
            marks.call_ids.append(block.id)
        elif block.type == "thinking":
            marks.thinks |= bool(block.thinking)
            if block.signature:
                marks.signatures.append(block.signature)
        elif block.type == "redacted_thinking":
            marks.signatures.append(block.data)
            marks.sealed = True
