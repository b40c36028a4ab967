"""A Responses host's reply on its way to a Responses client, where it needs repair."""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy

from byline.llm.compat.protocol import ReplyHead
from byline.llm.compat.remainder import Remainder, call_steps
from byline.llm.compat.responses import response
from byline.llm.providers.responses.stream import TERMINAL
from byline.llm.providers.wire import Json, count, obj, objects, text


def repair_events(held: list[Json], rest: Remainder, head: ReplyHead, body: Json) -> Iterator[Json]:
    """The end of a stream, made to agree with the repaired reply, in each place that repeats it."""
    output = deepcopy(objects(body.get("output")))
    calls = [index for index, item in enumerate(output) if item.get("type") == "function_call"]
    for index, call in zip(calls, rest.issued, strict=False):
        output[index]["arguments"] = call.arguments
    _repair_text(held, rest, output)
    for event in held:
        kind, index = event.get("type"), count(event.get("output_index"))
        item = output[index] if index < len(output) else {}
        if kind == "response.function_call_arguments.delta" and index in calls:
            event["delta"] = rest.take_arguments(calls.index(index))
        elif kind == "response.function_call_arguments.done" and index in calls:
            event["arguments"] = item["arguments"]
        elif kind == "response.output_text.done" and (part := _text_part(item)):
            event["text"] = part["text"]
        elif kind == "response.content_part.done" and (part := _text_part(item)):
            event["part"] = part
        elif kind == "response.output_item.done" and item:
            event["item"] = item
        elif kind in TERMINAL:
            for call in rest.added:
                steps = call_steps(call, len(output))
                events = [each for step in steps for each in response.step(head, step)]
                output.append(events[-1]["item"])
                yield from events
            event["response"] = obj(event.get("response")) | {"output": output}
        if event.get("delta") != "":
            yield event


def _repair_text(held: list[Json], rest: Remainder, output: list[Json]) -> None:
    """In the deltas and in their items, the rest of the answer takes the place of what was held."""
    came: dict[int, str] = defaultdict(str)
    goes: dict[int, str] = defaultdict(str)
    for event in held:
        if event.get("type") == "response.output_text.delta":
            index = count(event.get("output_index"))
            came[index] += text(event.get("delta"))
            event["delta"] = rest.take_text()
            goes[index] += event["delta"]
    for index, item in enumerate(output):
        if index in came and (part := _text_part(item)):
            part["text"] = text(part["text"]).removesuffix(came[index]) + goes[index]


def _text_part(item: Json) -> Json:
    parts = [part for part in objects(item.get("content")) if "text" in part]
    return parts[-1] if parts and item.get("type") == "message" else {}
