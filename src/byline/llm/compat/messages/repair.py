"""A Messages host's reply on its way to a Messages client, where it needs repair."""

from collections.abc import Iterator

from byline.core.conversation import Reply
from byline.llm.compat.messages import response
from byline.llm.compat.protocol import ReplyHead
from byline.llm.compat.remainder import Remainder, call_steps
from byline.llm.providers.wire import Json, count, obj, objects, text

_STANDARD = {
    *response.STOP_REASONS.values(), "stop_sequence", "model_context_window_exceeded", "compaction",
}  # fmt: skip


def repair_ending(event: Json, reply: Reply) -> bool:
    """Puts the dialect's word in place of a host's own, and says whether it had to."""
    holder = obj(event.get("delta")) or event
    is_own = text(holder.get("stop_reason")) not in ("", *_STANDARD)
    if is_own:
        holder["stop_reason"] = response.STOP_REASONS[reply.stop]
    return is_own


def repair_events(held: list[Json], rest: Remainder, head: ReplyHead, body: Json) -> Iterator[Json]:
    """The end of a stream, made to agree with the repaired reply."""
    blocks = objects(body.get("content"))
    calls = [index for index, block in enumerate(blocks) if block.get("type") == "tool_use"]
    added = rest.added
    for event in held:
        index, delta = count(event.get("index")), obj(event.get("delta"))
        if delta.get("type") == "text_delta":
            delta["text"] = rest.take_text()
            if not delta["text"]:
                continue
        elif delta.get("type") == "input_json_delta" and index in calls:
            delta["partial_json"] = rest.take_arguments(calls.index(index))
        elif event.get("type") in ("message_delta", "message_stop"):
            for place, call in enumerate(added, len(blocks)):
                for step in call_steps(call, place):
                    yield from response.step(head, step)
            added = []
            if rest.reply.stop == "tool_calls" and delta:
                delta["stop_reason"] = "tool_use"
        yield event
