"""A Chat host's reply on its way to a Chat client, repaired where it would break that client."""

import re
from collections.abc import Container

from byline.llm.compat.blocks import call_id
from byline.llm.providers.chat.reply import answer_in, thinking_in
from byline.llm.providers.chat.stream import starts_another_call
from byline.llm.providers.wire import Json, count, obj, objects, text

_RANDOM = re.compile(r"[A-Za-z0-9_-]{9,}")


class ReplyRepairer:
    """Repairs the content, call ids and call indexes of one Chat reply."""

    def __init__(self, handle: str, taken: Container[str]) -> None:
        """`taken` holds the ids of the conversation's earlier calls."""
        self.ids: list[str] = []  # The calls' ids as the client gets them.
        self._handle = handle
        self._taken = taken
        self._begun: dict[int, tuple[int, str]] = {}  # From the host's index to a place and an id.

    def repair(self, body: Json) -> bool:
        """Repairs a whole reply or a chunk of one in place, and says whether it had to."""
        repaired = False
        for choice in objects(body.get("choices"))[:1]:
            message = obj(choice.get("delta") or choice.get("message"))
            if isinstance(message.get("content"), list):
                if thinking := thinking_in(message):
                    message["reasoning_content"] = thinking
                message["content"], repaired = answer_in({"content": message["content"]}), True
            for call in objects(message.get("tool_calls")):
                before = dict(call)
                self._repair_call(call, streamed="delta" in choice)
                repaired |= call != before
        return repaired

    def _repair_call(self, call: Json, streamed: bool) -> None:
        index, issued = count(call.get("index")), text(call.get("id"))
        name = text(obj(call.get("function")).get("name"))
        place, first_id = self._begun.get(index, (None, ""))
        if not streamed or place is None or starts_another_call(first_id, issued, name):
            place = len(self.ids)
            self._begun[index] = place, issued
            self.ids.append(
                issued if self._is_unique(issued, name) else call_id(self._handle, place)
            )
            call["id"] = self.ids[place]
        elif issued:
            call["id"] = self.ids[place]
        if streamed:
            call["index"] = place

    def _is_unique(self, issued: str, name: str) -> bool:
        """Kimi makes an id of the tool's name and a count, and so repeats it."""
        seen = issued in self._taken or issued in self.ids
        return (
            bool(_RANDOM.fullmatch(issued)) and not seen and not (len(name) > 3 and name in issued)
        )
