from collections.abc import Iterator

from byline.core.conversation import Failure, Reply, Usage
from byline.llm.compat.blocks import Block, BlockEvent
from byline.llm.compat.errors import openai_error
from byline.llm.compat.protocol import ReplyHead
from byline.llm.providers.wire import Json, obj

_FINISH = {"tool_calls": "tool_calls", "length": "length", "refusal": "content_filter"}
_FIELDS = {"text": "content", "reasoning": "reasoning_content"}


def whole(head: ReplyHead, blocks: list[Block], reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": None}
    for block in blocks:
        if block.call:
            message.setdefault("tool_calls", []).append(_call(block))
        elif not block.blank:
            message[_FIELDS[block.kind]] = (message.get(_FIELDS[block.kind]) or "") + block.text
    choice = {
        "index": 0,
        "message": message,
        "logprobs": None,
        "finish_reason": finish_reason(reply),
    }
    return _framed(head, "chat.completion") | {"choices": [choice], "usage": usage(reply)}


def start(head: ReplyHead) -> Iterator[Json]:
    yield _chunk(head, {"role": "assistant", "content": ""})


def step(head: ReplyHead, step: BlockEvent) -> Iterator[Json]:
    verb, block, piece = step
    at = {"index": block.call_index}
    if verb == "open" and block.call:
        yield _chunk(head, {"tool_calls": [at | _call(block)]})
    elif verb == "add" and block.call:
        yield _chunk(head, {"tool_calls": [{**at, "function": {"arguments": piece}}]})
    elif verb == "add":
        yield _chunk(head, {_FIELDS[block.kind]: piece})


def end(head: ReplyHead, _: list[Block], reply: Reply) -> Iterator[Json]:
    yield _chunk(head, {}, finish_reason(reply))
    yield from usage_chunk(head, reply)


def usage_chunk(head: ReplyHead, reply: Reply) -> Iterator[Json]:
    if wants_usage(head.body):
        yield _framed(head) | {"choices": [], "usage": usage(reply)}


def fail(_: ReplyHead, failure: Failure) -> Iterator[Json]:
    yield openai_error(failure)[1]


def keep_alive(_: ReplyHead) -> tuple[()]:
    return ()  # The dialect has no event for it, so a comment has to do.


def wants_usage(body: Json) -> bool:
    return bool(obj(body.get("stream_options")).get("include_usage"))


def usage(reply: Reply) -> Json:
    counts = reply.usage or Usage()
    return {
        "prompt_tokens": counts.prompt,
        "completion_tokens": counts.output,
        "total_tokens": counts.prompt + counts.output,
        "prompt_tokens_details": {
            "cached_tokens": counts.cache_read,
            "cache_write_tokens": counts.cache_write,
        },
        "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
    }


def _call(block: Block) -> Json:
    assert block.call is not None
    function = {"name": block.call.name, "arguments": block.text}
    return {"id": block.call.id, "type": "function", "function": function}


def finish_reason(reply: Reply) -> str:
    return _FINISH.get(reply.stop, "stop")


def _chunk(head: ReplyHead, delta: Json, finish: str | None = None) -> Json:
    return _framed(head) | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def _framed(head: ReplyHead, kind: str = "chat.completion.chunk") -> Json:
    return {
        "id": f"chatcmpl-{head.handle}",
        "object": kind,
        "created": head.created,
        "model": head.model,
    }
