"""Replies in each dialect, put together piece by piece so that a test can bend them.

A part is a list of pieces of text, or a `Call`.
"""

import json
from typing import NamedTuple

from msgspec.structs import replace

from byline.core.conversation import ArgumentsDelta, CallStart, ReasoningDelta, TextDelta, Tool
from byline.llm.providers import CODECS, ReplyReader
from byline.llm.providers.wire import object_in

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
WEATHER = Tool("weather", "", SCHEMA)


class Call(NamedTuple):
    pieces: list
    name: str = "weather"


def framed(events):
    named = (f"event: {it['type']}\n" if "type" in it else "" for it in events)
    return "".join(f"{n}data: {json.dumps(it)}\n\n" for n, it in zip(named, events, strict=True))


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return head | {"choices": [choice]}


def fragment(index=None, id=None, name=None, arguments=None):
    function = {k: v for k, v in {"name": name, "arguments": arguments}.items() if v is not None}
    fields = {"index": index, "id": id, "type": name and "function", "function": function}
    return {k: v for k, v in fields.items() if v is not None}


def chat_calls(*fragments):
    """A list among `fragments` comes in one chunk."""
    chunks = [chunk(tool_calls=it if isinstance(it, list) else [it]) for it in fragments]
    return [chunk(role="assistant"), *chunks, chunk("tool_calls")]


def chat(parts, ending):
    events, calls, said = [chunk(role="assistant", content="")], [], ""
    for part in parts:
        if isinstance(part, Call):
            index, call_id = len(calls), f"call_a1b2c3d4e{len(calls)}"
            events.append(chunk(tool_calls=[fragment(index, call_id, part.name, "")]))
            events += [chunk(tool_calls=[fragment(index, arguments=it)]) for it in part.pieces]
            calls.append(fragment(None, call_id, part.name, "".join(part.pieces)))
        else:
            events += [chunk(content=it) for it in part]
            said += "".join(part)
    usage = {"usage": {"prompt_tokens": 5, "completion_tokens": 7, "total_tokens": 12}}
    message = {"role": "assistant", "content": said, "tool_calls": calls or None}
    choice = {"index": 0, "message": message, "finish_reason": ending or "stop"}
    events += [chunk(ending or "stop"), chunk() | {"choices": []} | usage]
    return events, chunk() | {"object": "chat.completion", "choices": [choice]} | usage


def messages(parts, ending):
    usage = {"input_tokens": 5, "output_tokens": 7}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    events, blocks = [{"type": "message_start", "message": head | {"content": []}}], []
    for index, part in enumerate(parts):
        if isinstance(part, Call):
            block = {"type": "tool_use", "id": f"toolu_{index}", "name": part.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": it} for it in part.pieces]
            blocks.append(block | {"input": "".join(part.pieces)})
        else:
            block = {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": it} for it in part]
            blocks.append(block | {"text": "".join(part)})
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": it} for it in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": ending or "end_turn"}
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return events, head | stop | {"content": blocks}


def responses(parts, ending):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    events, output = [("created", {"response": head | {"status": "in_progress"}})], []
    for index, part in enumerate(parts):
        at = {"output_index": index, "item_id": f"item_{index}"}
        if isinstance(part, Call):
            item = {"type": "function_call", "call_id": f"call_{index}", "name": part.name}
            empty, whole = {"arguments": ""}, {"arguments": "".join(part.pieces)}
            inside = [("function_call_arguments.delta", {"delta": it}) for it in part.pieces]
            inside.append(("function_call_arguments.done", whole))
        else:
            item, at = {"type": "message", "role": "assistant"}, at | {"content_index": 0}
            said = {"type": "output_text", "text": "".join(part), "annotations": []}
            empty, whole = {"content": []}, {"content": [said]}
            inside = [
                ("content_part.added", {"part": said | {"text": ""}}),
                *(("output_text.delta", {"delta": it, "logprobs": []}) for it in part),
                ("output_text.done", {"text": said["text"], "logprobs": []}),
                ("content_part.done", {"part": said}),
            ]
        item["id"] = at["item_id"]
        output.append(item | whole)
        events.append(("output_item.added", {"output_index": index, "item": item | empty}))
        events += [(kind, at | fields) for kind, fields in inside]
        events.append(("output_item.done", {"output_index": index, "item": output[-1]}))
    usage = {"input_tokens": 5, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 0}}
    body = head | {"status": ending or "completed", "output": output, "usage": usage}
    events.append(("completed", {"response": body}))
    return [
        {"type": f"response.{kind}", "sequence_number": number, **fields}
        for number, (kind, fields) in enumerate(events)
    ], body


def gemini(parts, ending):
    def holding(said, **more):
        return {"candidates": [{"content": {"role": "model", "parts": said}, **more}]}

    said = []
    for part in parts:
        if isinstance(part, Call):  # Its calls come whole.
            said.append({"functionCall": {"name": part.name, "args": "".join(part.pieces)}})
        else:
            said += [{"text": it} for it in part]
    finish = {"finishReason": ending or "STOP"}
    return [*(holding([it]) for it in said), holding([], **finish)], holding(said, **finish)


_BUILDERS = {"chat": chat, "messages": messages, "responses": responses, "gemini": gemini}


def body(dialect, *parts, ending=None, stream=True):
    events, whole = _BUILDERS[dialect](parts, ending)
    return framed(events) if stream else json.dumps(whole)


class Read:
    """What the reader makes of a body. Its deltas must add up to its reply."""

    def __init__(self, dialect, written, tools=(WEATHER,)):
        reader = ReplyReader(CODECS[dialect], "issuer", tools)
        self.early = list(reader.feed(written.encode()))
        owed, self.reply = reader.finish()
        deltas, message = self.early + owed, self.reply.message
        self.text, self.changes = message.text, reader.repair.changes
        self.thinking = "".join(it.text for it in message.reasoning)
        self.calls = [(it.name, it.arguments) for it in message.calls]
        assert joined(deltas, TextDelta) == self.text
        assert joined(deltas, ReasoningDelta).strip() == self.thinking
        starts = [it for it in deltas if isinstance(it, CallStart)]
        streamed = [(it.name, joined(deltas, ArgumentsDelta, it.index)) for it in starts]
        assert compact(streamed) == compact(self.calls)
        assert len({it.id for it in message.calls}) == len(self.calls)


def compact(calls):
    """Messages keeps a call's input as an object, and so not its white space."""
    return [(name, object_in(written) or written) for name, written in calls]


def joined(deltas, kind, index=None):
    return "".join(d.text for d in deltas if type(d) is kind and getattr(d, "index", None) == index)


def merged(deltas):
    """The deltas, with each run of pieces of one text as one piece."""
    found = []
    for delta in deltas:
        if found and hasattr(delta, "text") and _text_of(found[-1]) == _text_of(delta):
            delta = replace(delta, text=found.pop().text + delta.text)
        found.append(delta)
    return found


def _text_of(delta):
    return type(delta), getattr(delta, "index", None)


def cut_up(text, chance):
    cuts = sorted(chance.sample(range(1, len(text)), chance.randrange(len(text))))
    return [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
