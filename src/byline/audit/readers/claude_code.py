"""Claude Code writes a line for each block of a response, and the lines share a message id."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from byline.audit.log import Log
from byline.audit.notes import JOINED_CALLS, ODD_RECORD, SPLIT_CALLS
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
_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_LEAST_PROMPT = 1000  # Tokens. The client's own prompt is longer, so less is a placeholder.

Speaker = tuple[str | None, str | None]  # A session, and its subagent.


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
    is_meta: Any = None
    timestamp: Any = None
    uuid: Any = None
    model: Any = None
    forked_from: Any = None
    request_id: str | None = None
    message: _Message | str | None = None
    data: _Progress | None = None


class _Draft(Struct):
    """A response to which later lines may add."""

    response: Response
    request: str | None
    last: _Message
    is_reused: bool  # An earlier response had its id.
    is_unsure: bool = False  # It holds a call that may be of another response.
    line: int = 0  # That of `last`.
    said: str = ""


class _Heard(Struct):
    """Where the model was last given anything, and where that was last a prompt."""

    line: int = 0
    prompt_line: int = 0

    def take(self, line: int, record: _Record) -> None:
        self.line = line
        content = record.message.content if isinstance(record.message, _Message) else None
        is_result = isinstance(content, list) and any(b.type == "tool_result" for b in content)
        if not (is_result or record.is_meta):
            self.prompt_line = line


def recognises(record: Json) -> bool:
    is_entry = "sessionId" in record and ("parentUuid" in record or "isSidechain" in record)
    return is_entry or "leafUuid" in record or record.get("type") in _OWN_TYPES


def read(log: Log) -> Iterator[Response]:
    under_way: dict[tuple[Speaker, str | int], _Draft] = {}
    heard: dict[Speaker, _Heard] = defaultdict(_Heard)
    seen: set[int] = set()
    began = ""  # A resumed session's file can open with a record that is newer than its copies.
    for line, record in log.records(_Record):
        began = began or text(record.timestamp)
        said, agent = record, (record.agent_id or "subagent") if record.is_sidechain else None
        if record.data and isinstance(record.data.message, _Record):
            said, agent = record.data.message, record.data.agent_id or "subagent"
        speaker, message = (record.session_id, agent), said.message
        if said.type != "assistant":
            if said.type == "user":
                heard[speaker].take(line, said)
            elif record.type not in _KNOWN:
                log.skip_unknown(record.type, line)
            continue
        if not isinstance(message, _Message) or not _is_understood(message, said):
            log.skip(ODD_RECORD, line)
            continue
        if message.model == "<synthetic>":
            continue
        key = speaker, message.id or line
        if (written := hash((key, label(said.uuid or said.timestamp), _gist(message)))) in seen:
            continue
        seen.add(written)
        draft = under_way.get(key)
        is_reused = draft is not None and _ends(draft, said, message, heard[speaker], log, line)
        if is_reused:
            yield _finish(under_way.pop(key))
        if draft is None or is_reused:
            response = _begin(line, message, said, is_reused)
            _place(response, record, agent, is_older="" < text(said.timestamp) < began)
            draft = under_way[key] = _Draft(response, said.request_id, message, is_reused)
            if len(under_way) > _MOST_OPEN:
                yield _finish(under_way.pop(next(iter(under_way))))
        draft.line, draft.last = line, message
        if isinstance(message.content, list):
            _take(message.content, draft.response.marks)
            _take_answer(message, message.content, draft)
        if message.tool_calls:
            draft.response.marks.take_parts(message.tool_calls, "tool_calls")
    yield from map(_finish, sorted(under_way.values(), key=lambda draft: draft.response.line))


def _ends(
    draft: _Draft, record: _Record, message: _Message, heard: _Heard, log: Log, line: int
) -> bool:
    """Where the log does not tell, an id is trusted until it has been seen on two responses."""
    if heard.line < draft.line:
        return False
    is_another = _is_another(draft, record, message, heard)
    if is_another is None and draft.is_reused:
        log.notes.doubt(log.name, SPLIT_CALLS, line)
        return True
    draft.is_unsure |= is_another is None
    if draft.is_unsure and (is_another or len(message.id or "") < RANDOM_ID):
        log.notes.doubt(log.name, JOINED_CALLS, draft.response.line)
    return bool(is_another)


def _is_another(draft: _Draft, record: _Record, message: _Message, heard: _Heard) -> bool | None:
    """Whether a line begins a response, though its id is that of one before a user's line.

    Results can stand between the calls of one response, and a gateway may reuse an id.
    It is None if that cannot be told.
    """
    last = draft.last
    if message.model != last.model or last.stop_reason == "end_turn":
        return True
    if record.request_id and draft.request and record.request_id != draft.request:
        return True
    before, now = _prompt_tokens(last), _prompt_tokens(message)
    # A gateway may put an estimate on the lines that come before the stop reason.
    may_be_estimate = message.stop_reason and not (last.stop_reason or draft.is_reused)
    if before and now and before != now and not may_be_estimate:
        return True
    if (record.request_id and draft.request) or before == now >= _LEAST_PROMPT:
        return False
    blocks = message.content if isinstance(message.content, list) else []
    if draft.line < heard.prompt_line or not any(block.id for block in blocks[:1]):
        return True
    return None


def _prompt_tokens(message: _Message) -> int:
    return sum(count(obj(message.usage).get(name)) for name in _PROMPT_COUNTS)


def _gist(message: _Message) -> str:
    if not isinstance(message.content, list):
        return message.content or ""
    return "".join(b.id or text(b.text) or b.thinking or b.type for b in message.content)


def _is_understood(message: _Message, record: _Record) -> bool:
    """Other agents write the same records, with the model or the content elsewhere."""
    if (record.model and not message.model) or (message.content is None and not message.tool_calls):
        return False
    return not isinstance(message.content, list) or all(block.type for block in message.content)


def _begin(line: int, message: _Message, record: _Record, is_reused: bool) -> Response:
    # Its usage is no evidence: the client fills in what the provider did not send.
    marks = Marks([written for written in (message.id, record.request_id) if written])
    claims = claiming(message.model)
    response = Response(line, None, message.id, claims, marks, record.timestamp, repeats=True)
    # A gateway's id will not tell copies, but they keep the line's own.
    if is_reused or len(message.id or "") < RANDOM_ID:
        own = label(obj(record.forked_from).get("messageUuid") or record.uuid) or ""
        response.key = hash(own) if len(own) >= RANDOM_ID else None
    return response


def _place(response: Response, record: _Record, agent: str | None, is_older: bool) -> None:
    response.session = f"{record.session_id}/{agent}" if agent else record.session_id
    if agent:
        response.parent, response.subagent = record.session_id, True
    response.origin = label(obj(record.forked_from).get("sessionId"))
    response.inherited = bool(record.forked_from) or is_older


def _finish(draft: _Draft) -> Response:
    """Another session's response is a copy only if more than the id is the same."""
    response = draft.response
    if response.key is None and len(response.id or "") >= RANDOM_ID:
        content = next(iter(response.marks.call_ids), draft.said)
        response.key = hash((response.id, response.claimed, draft.request, content))
    return response


def _take_answer(message: _Message, blocks: list[_Block], draft: _Draft) -> None:
    """Only the line that has a stop reason has the final count of tokens."""
    for block in blocks:
        if block.text and block.text != draft.said:
            draft.said += text(block.text)
    if message.stop_reason == "end_turn" and draft.said:
        billed = count(obj(message.usage).get("output_tokens"))
        draft.response.sample = partial(samples.of_answer, draft.said, draft.response.marks, billed)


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
