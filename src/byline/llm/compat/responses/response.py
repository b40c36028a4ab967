from collections.abc import Iterator

from msgspec.structs import replace

from byline.core.conversation import Failure, Reply, Usage
from byline.llm.compat.blocks import Block, BlockEvent
from byline.llm.compat.errors import OPENAI_CODES, openai_error
from byline.llm.compat.protocol import ReplyHead
from byline.llm.providers.responses.request import encode_call
from byline.llm.providers.wire import Json, object_in

_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}
_PREFIXES = {"function": "fc", "text": "ctc", "search": "tsc"}
# For text and for reasoning: the events' stems, and the key that places a part in its item.
_PARTS = {
    "text": ("content_part", "output_text", "content_index"),
    "reasoning": ("reasoning_summary_part", "reasoning_summary_text", "summary_index"),
}


def whole(head: ReplyHead, blocks: list[Block], reply: Reply) -> Json:
    reason = _INCOMPLETE.get(reply.stop)
    return _response(head, "incomplete" if reason else "completed") | {
        "incomplete_details": {"reason": reason} if reason else None,
        "output": [_item(head, block) for block in blocks],
        "usage": _usage(reply),
    }


def start(head: ReplyHead) -> Iterator[Json]:
    yield {"type": "response.created", "response": _response(head, "in_progress")}
    yield from keep_alive(head)


def step(head: ReplyHead, step: BlockEvent) -> Iterator[Json]:
    verb, block, _ = step
    place = {"output_index": block.index}
    if verb == "open":
        yield {
            "type": "response.output_item.added",
            **place,
            "item": _item(head, block, done=False),
        }
    for kind, fields in _inside_call(step) if block.call else _inside_text(step):
        yield {"type": f"response.{kind}", "item_id": _id(head, block), **place, **fields}
    if verb == "close":
        yield {"type": "response.output_item.done", **place, "item": _item(head, block)}


def end(head: ReplyHead, blocks: list[Block], reply: Reply) -> Iterator[Json]:
    response = whole(head, blocks, reply)
    yield {"type": f"response.{response['status']}", "response": response}


def fail(head: ReplyHead, failure: Failure) -> Iterator[Json]:
    status, body = openai_error(failure)
    error = body["error"]
    # Codex gives up on invalid_prompt, and tries again on a code that it does not know.
    code = "server_error" if status >= 500 else "invalid_prompt"
    if status == 429 or failure.kind == "context_overflow":
        code = OPENAI_CODES[failure.kind]
    response = _response(head, "failed") | {"error": {"code": code, "message": error["message"]}}
    # OpenAI's SDKs raise only for an `error` at the top of an event.
    yield {"type": "response.failed", "response": response, "error": error}


def keep_alive(head: ReplyHead) -> Iterator[Json]:
    yield {"type": "response.in_progress", "response": _response(head, "in_progress")}


def _inside_call(step: BlockEvent) -> Iterator[tuple[str, Json]]:
    verb, block, piece = step
    if not block.call or block.call.form != "function":
        return
    if verb == "add":
        yield "function_call_arguments.delta", {"delta": piece}
    elif verb == "close":
        yield "function_call_arguments.done", {"name": block.call.name, "arguments": block.text}


def _inside_text(step: BlockEvent) -> Iterator[tuple[str, Json]]:
    verb, block, piece = step
    if block.blank:
        return
    part, text, index = _PARTS[block.kind]
    at: Json = {index: 0}
    logprobs: Json = {"logprobs": []} if block.kind == "text" else {}
    if verb == "open":
        yield f"{part}.added", at | {"part": _part(block)}
    elif verb == "add":
        yield f"{text}.delta", at | {"delta": piece} | logprobs
    else:
        yield f"{text}.done", at | {"text": block.text} | logprobs
        yield f"{part}.done", at | {"part": _part(block)}


def _item(head: ReplyHead, block: Block, done: bool = True) -> Json:
    item = {"id": _id(head, block), "status": "completed" if done else "in_progress"}
    if block.call:
        if done and object_in(block.text) is None:
            item["status"] = "incomplete"
        return item | encode_call(replace(block.call, arguments=block.text))
    parts = [_part(block)] if done and not block.blank else []
    if block.kind == "reasoning":
        return {
            "id": item["id"],
            "type": "reasoning",
            "summary": parts,
            "encrypted_content": head.handle,
        }
    return {**item, "type": "message", "role": "assistant", "content": parts}


def _part(block: Block) -> Json:
    if block.kind == "reasoning":
        return {"type": "summary_text", "text": block.text}
    return {"type": "output_text", "text": block.text, "annotations": []}


def _id(head: ReplyHead, block: Block) -> str:
    if block.call:
        prefix = _PREFIXES[block.call.form]
    elif block.kind == "text":
        prefix = "msg"
    else:
        prefix = "rs"
    return f"{prefix}_{head.handle}_{block.index}"


def _response(head: ReplyHead, status: str) -> Json:
    return {
        "id": head.provider_id or f"resp_{head.handle}",
        "object": "response",
        "created_at": head.created,
        "status": status,
        "model": head.model,
        "output": [],
        "error": None,
        "incomplete_details": None,
        "usage": None,
        "store": False,
        "parallel_tool_calls": head.body.get("parallel_tool_calls") is not False,
        "tool_choice": head.body.get("tool_choice") or "auto",
        # To repeat every schema in each keep-alive would be a waste.
        "tools": [] if status == "in_progress" else head.body.get("tools") or [],
    }


def _usage(reply: Reply) -> Json:
    usage = reply.usage or Usage()
    return {
        "input_tokens": usage.prompt,
        "input_tokens_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        "total_tokens": usage.prompt + usage.output,
    }
