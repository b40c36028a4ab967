from collections.abc import Iterator

from byline.core.conversation import Failure, Reply, Usage
from byline.llm.compat.blocks import Block, BlockEvent
from byline.llm.compat.errors import anthropic_error
from byline.llm.compat.protocol import ReplyHead
from byline.llm.providers.wire import Json, object_in

STOP_REASONS = {
    "end": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "refusal": "refusal",
    "paused": "pause_turn",
}
_DELTAS = {
    "text": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "call": ("input_json_delta", "partial_json"),
}


def whole(head: ReplyHead, blocks: list[Block], reply: Reply) -> Json:
    content = [_block(block, head.handle) for block in blocks]
    return _message(head) | _stop(reply) | {"content": content, "usage": _usage(reply.usage)}


def start(head: ReplyHead) -> Iterator[Json]:
    yield {"type": "message_start", "message": _message(head)}


def step(head: ReplyHead, step: BlockEvent) -> Iterator[Json]:
    verb, block, piece = step

    def delta(kind: str, key: str, value: str) -> Json:
        return {
            "type": "content_block_delta",
            "index": block.index,
            "delta": {"type": kind, key: value},
        }

    if verb == "open":
        yield {
            "type": "content_block_start",
            "index": block.index,
            "content_block": _block(block, ""),
        }
    elif verb == "add":
        yield delta(*_DELTAS[block.kind], piece)
    else:
        if block.kind == "reasoning":
            yield delta("signature_delta", "signature", head.handle)
        yield {"type": "content_block_stop", "index": block.index}


def end(head: ReplyHead, _: list[Block], reply: Reply) -> Iterator[Json]:
    yield {"type": "message_delta", "delta": _stop(reply), "usage": _usage(reply.usage)}
    yield {"type": "message_stop"}


def fail(_: ReplyHead, failure: Failure) -> Iterator[Json]:
    yield anthropic_error(failure)[1]


def keep_alive(_: ReplyHead) -> Iterator[Json]:
    yield {"type": "ping"}


def _message(head: ReplyHead) -> Json:
    return {
        "id": f"msg_{head.handle}",
        "type": "message",
        "role": "assistant",
        "model": head.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": _usage(None),
    }


def _block(block: Block, signature: str) -> Json:
    if call := block.call:
        return {
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": _input(block.text),
        }
    if block.kind == "reasoning":
        return {"type": "thinking", "thinking": block.text, "signature": signature}
    return {"type": "text", "text": block.text}


def _input(written: str) -> Json:
    """It must be an object, but a broken one must not pass for a call without arguments."""
    parsed = object_in(written or "{}")
    return {"INVALID_JSON": written} if parsed is None else parsed


def _stop(reply: Reply) -> Json:
    return {"stop_reason": STOP_REASONS[reply.stop], "stop_sequence": None}


def _usage(usage: Usage | None) -> Json:
    usage = usage or Usage()
    return {
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
    }
