"""A Chat host's reply on its way to a Chat client, repaired where it would break that client."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from byline.core.conversation import Message, Reply, ToolCall
from byline.llm.compat.blocks import call_id
from byline.llm.compat.chat import response
from byline.llm.compat.protocol import ReplyHead
from byline.llm.compat.remainder import Remainder, call_steps
from byline.llm.providers.chat.calls import Placed, StreamedCalls
from byline.llm.providers.chat.reply import answer_in, finish_reason, thinking_in
from byline.llm.providers.wire import Json, obj, objects, text

_STANDARD = ("", "stop", "length", "tool_calls", "content_filter", "function_call")
_RANDOM = re.compile(r"[A-Za-z0-9_-]{9,}")


class ReplyRepairer:
    """Repairs the content, call ids and call indexes of one Chat reply."""

    def __init__(self, handle: str, history: Sequence[Message]) -> None:
        self.ids: list[str] = []  # The calls' ids as the client gets them.
        self._handle, self._history = handle, history
        self._calls = StreamedCalls()

    def repair(self, body: Json) -> bool:
        """Repairs a whole reply or a chunk of one in place, and says whether it had to."""
        repaired = False
        for choice in objects(body.get("choices"))[:1]:
            message = obj(choice.get("delta") or choice.get("message"))
            if isinstance(message.get("content"), list):
                if thinking := thinking_in(message):
                    message["reasoning_content"] = thinking
                message["content"], repaired = answer_in({"content": message["content"]}), True
            if choice.get("finish_reason") == "null":
                choice["finish_reason"], repaired = None, True
            if "delta" in choice and "tool_calls" in message:
                for placed in self._calls.place(message):
                    repaired |= self._repair_fragment(placed)
            else:
                for call in objects(message.get("tool_calls")):
                    repaired |= self._give_id(call)
        return repaired

    def _repair_fragment(self, placed: Placed) -> bool:
        """Clients add up every string that they are sent, so an id or a name must come once."""
        fragment, function = placed.fragment, obj(placed.fragment.get("function"))
        before = dict(fragment)
        fragment["index"] = placed.call.position
        if placed.is_first:
            self._give_id(fragment)
        elif fragment.get("id"):
            del fragment["id"]
        if function:
            fragment["function"] = function = dict(function)
            if function.get("name") and not placed.name:
                del function["name"]
            if isinstance(function.get("arguments"), dict):
                function["arguments"] = placed.arguments
        return fragment != before

    def _give_id(self, call: Json) -> bool:
        issued, name = text(call.get("id")), text(obj(call.get("function")).get("name"))
        is_unique = self._is_unique(issued, name)
        call["id"] = issued if is_unique else call_id(self._handle, len(self.ids))
        self.ids.append(call["id"])
        return not is_unique

    @cached_property
    def _taken(self) -> set[str]:
        """The ids of the conversation's earlier calls."""
        return {it.id for turn in self._history for it in turn.parts if type(it) is ToolCall}

    def _is_unique(self, issued: str, name: str) -> bool:
        """Kimi makes an id of the tool's name and a count, and so repeats it."""
        seen = issued in self._taken or issued in self.ids
        return (
            bool(_RANDOM.fullmatch(issued)) and not seen and not (len(name) > 3 and name in issued)
        )


def repair_ending(body: Json, reply: Reply) -> bool:
    """Puts the dialect's word in place of a host's own, and says whether it had to."""
    choice = next(iter(objects(body.get("choices"))), {})
    is_own = finish_reason(choice) not in _STANDARD
    if is_own:
        choice["finish_reason"] = response.finish_reason(reply)
    return is_own


def repair_events(held: list[Json], rest: Remainder, head: ReplyHead, _: Json) -> Iterator[Json]:
    """The end of a stream, made to agree with the repaired reply."""
    first = next((chunk for chunk in held if objects(chunk.get("choices"))), {})
    framing = {key: first[key] for key in ("id", "object", "created", "model") if key in first}

    def chunk_of(delta: Json, finish: str | None = None) -> Json:
        return framing | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    usage = [chunk for chunk in held if not objects(chunk.get("choices"))]
    for chunk in held:
        for choice in objects(chunk.get("choices"))[:1]:
            delta = obj(choice.get("delta"))
            choice["delta"] = {k: v for k, v in delta.items() if k not in ("content", "tool_calls")}
            choice["finish_reason"] = None
            if choice["delta"] or chunk.get("usage"):
                yield chunk
    if said := rest.take_text():
        yield chunk_of({"content": said})
    for index, call in enumerate(rest.calls):
        if index >= rest.begun:
            for step in call_steps(call, index):
                yield from (chunk | framing for chunk in response.step(head, step))
        elif piece := rest.take_arguments(index):
            yield chunk_of({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk_of({}, response.finish_reason(rest.reply))
    yield from usage
