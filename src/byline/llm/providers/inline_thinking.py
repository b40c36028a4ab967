"""Reasoning that a host leaves at the start of an answer, between `<think>` tags."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from byline.core.conversation import (
    Delta,
    Native,
    Part,
    Reasoning,
    ReasoningDelta,
    Text,
    TextDelta,
)
from byline.llm.providers.wire import begun_tag

OPENING_TAGS = ("<think>", "<thinking>")
_OPENING = re.compile(r"\s*<(think|thinking)>")
_FIELD = "inline"  # In a stored `Native`: the block as it came, tags and white space included.


class SplitText(Struct, frozen=True):
    """A reply's text, divided. `block + answer` is the text as it came."""

    block: str
    thinking: str
    answer: str


def split_thinking(text: str) -> SplitText:
    """A block that is never closed takes all of the text."""
    if not (opening := _OPENING.match(text)):
        return SplitText("", "", text)
    thinking, _, after = text[opening.end() :].partition(f"</{opening[1]}>")
    answer = after.lstrip()
    return SplitText(text[: len(text) - len(answer)], thinking.strip(), answer)


def as_reasoning(split: SplitText, issuer: str) -> Reasoning:
    return Reasoning("readable", split.thinking, Native(issuer, {_FIELD: split.block}))


def put_back(parts: Sequence[Part]) -> tuple[Part, ...]:
    """For the issuer alone: a turn's parts, with inline thinking in the text where it was."""
    kept = list(parts)
    for place, part in enumerate(kept):
        if isinstance(part, Reasoning) and part.native.fields.keys() == {_FIELD}:
            block, following = part.native.fields[_FIELD], kept[place + 1 : place + 2]
            if following and isinstance(answer := following[0], Text):
                kept[place : place + 2] = [replace(answer, text=block + answer.text)]
            else:
                kept[place] = Text(block)
            break
    return tuple(kept)


class ThinkingSplitter(Struct):
    """`split_thinking` for a text that comes in pieces."""

    found: bool = False
    in_answer: bool = False  # From here on, text needs no looking at.
    held: str = ""
    _closing: str = ""  # The tag that is awaited, while inside the block.
    _has_thought: bool = False

    def feed(self, piece: str) -> list[Delta]:
        self.held += piece
        if not self.found:
            if not (opening := _OPENING.match(self.held)):
                start = self.held.lstrip()
                return [] if any(tag.startswith(start) for tag in OPENING_TAGS) else self.flush()
            self.found, self._closing = True, f"</{opening[1]}>"
            self.held = self.held[opening.end() :]
        deltas = self._think() if self._closing else []
        if not self._closing:
            self.held = self.held.lstrip()
            if self.held:
                deltas += self.flush()
        return deltas

    def flush(self) -> list[Delta]:
        """Gives up waiting for the rest of a tag."""
        held, self.held = self.held, ""
        if not held:
            return []
        self.in_answer = not self._closing
        return [TextDelta(held) if self.in_answer else ReasoningDelta(held)]

    def _think(self) -> list[Delta]:
        thinking, closed, self.held = self.held.partition(self._closing)
        if closed:
            self._closing = ""
        else:
            thinking, self.held = begun_tag(thinking, self._closing)
        if not self._has_thought:
            thinking = thinking.lstrip()
            self._has_thought = bool(thinking)
        return [ReasoningDelta(thinking)] if thinking else []
