from collections.abc import Hashable, Iterator

from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Delta,
    Reasoning,
    ReasoningDelta,
    Text,
    TextDelta,
    ToolCall,
)
from byline.llm.providers.gemini.reply import SIGNATURE, decode_part, is_blocked
from byline.llm.providers.wire import Json, obj, objects, text


class GeminiStream:
    """The `StreamDecoder` for Gemini."""

    def __init__(self) -> None:
        self.body: Json = {}
        self._parts: list[Json] = []
        self._candidate: Json = {"content": {"parts": self._parts}}
        self._calls = 0

    @property
    def complete(self) -> bool:
        return bool(self._candidate.get("finishReason")) or is_blocked(self.body)

    def feed(self, event: Json) -> list[Delta]:
        self.body |= {key: value for key, value in event.items() if value and key != "candidates"}
        if not (candidates := objects(event.get("candidates"))):
            return []
        self.body["candidates"] = [self._candidate]
        if finish := candidates[0].get("finishReason"):
            self._candidate["finishReason"] = finish
        parts = objects(obj(candidates[0].get("content")).get("parts"))
        return [delta for part in parts for delta in self._add(part)]

    def _add(self, part: Json) -> list[Delta]:
        last = self._parts[-1] if self._parts else {}
        if _joins(last) and _joins(part) and bool(last.get("thought")) == bool(part.get("thought")):
            last["text"] = text(last["text"]) + text(part["text"])
        else:
            self._parts.append(dict(part))
        match decoded := decode_part(part, ""):
            case Text() if decoded.text:
                return [TextDelta(decoded.text)]
            case Reasoning() if decoded.text:
                return [ReasoningDelta(decoded.text)]
            case ToolCall():
                index, self._calls = self._calls, self._calls + 1
                return [
                    CallStart(index, decoded.id, decoded.name),
                    ArgumentsDelta(index, decoded.arguments),
                ]
        return []


def pieces(event: Json) -> Iterator[tuple[Hashable, Json, str]]:
    """The `Pieces` of Gemini, whose tool calls come whole."""
    for candidate in objects(event.get("candidates"))[:1]:
        for part in objects(obj(candidate.get("content")).get("parts")):
            yield bool(part.get("thought")), part, "text"


def _joins(part: Json) -> bool:
    """A signature must go back on the very part that it came on, so such a part is left alone."""
    return "text" in part and not part.get(SIGNATURE)
