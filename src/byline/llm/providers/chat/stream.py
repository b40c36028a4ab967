from collections.abc import Hashable, Iterator

from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Delta,
    Progress,
    ReasoningDelta,
    TextDelta,
)
from byline.llm.providers.chat.reply import answer_in, reasoning_fields, thinking_in
from byline.llm.providers.wire import Json, count, dumps, obj, objects, text

_GATHERED = ("reasoning_content", "reasoning", "reasoning_details")


class ChatStream:
    """The `StreamDecoder` for Chat Completions."""

    def __init__(self) -> None:
        self.body: Json = {}
        self._pieces: list[Json] = []
        self._message: Json = {"content": self._pieces}
        self._choice: Json = {"message": self._message}
        self._calls: list[Json] = []
        self._position: dict[int, int] = {}  # From the host's index to a place in `_calls`.

    @property
    def complete(self) -> bool:
        return bool(self._choice.get("finish_reason"))

    def feed(self, event: Json) -> list[Delta]:
        if self._pieces and (piece := _only_text(event)):
            self._pieces.append({"type": "text", "text": piece})
            return [TextDelta(piece)]
        return self._feed(event)

    def _feed(self, event: Json) -> list[Delta]:
        choice = next(iter(objects(event.get("choices"))), {})
        if event.get("model"):
            self.body["model"] = event["model"]
        if (
            usage := event.get("usage")
            or choice.get("usage")
            or obj(event.get("x_groq")).get("usage")
        ):
            self.body["usage"] = usage
        if progress := obj(event.get("prompt_progress")):  # llama.cpp, when asked.
            done, total = count(progress.get("processed")), count(progress.get("total"))
            return [Progress("Reading the prompt", done, total, "tokens")]
        if not choice:
            return []
        self.body["choices"] = [self._choice]
        self._choice |= {key: choice[key] for key in ("finish_reason", "error") if choice.get(key)}
        return list(self._add(obj(choice.get("delta"))))

    def _add(self, delta: Json) -> Iterator[Delta]:
        _extend(self._message, delta, "reasoning_content", "reasoning", "refusal")
        self._add_content(delta.get("content"))
        for detail in objects(delta.get("reasoning_details")):
            self._add_detail(detail)
        for name, value in reasoning_fields(delta).items():
            if name not in _GATHERED:  # A signature, which comes whole.
                self._message[name] = value
        if thinking := thinking_in(delta):
            yield ReasoningDelta(thinking)
        if answer := answer_in(delta):
            yield TextDelta(answer)
        for fragment in objects(delta.get("tool_calls")):
            yield from self._add_call(fragment)

    def _add_content(self, content: object) -> None:
        chunks = self._pieces
        for chunk in objects(content) or [{"type": "text", "text": text(content)}]:
            if chunk.get("type") == "thinking":
                if not chunks or chunks[-1]["type"] != "thinking":
                    chunks.append({"type": "thinking", "thinking": []})
                chunks[-1]["thinking"] += objects(chunk.get("thinking"))
            elif piece := text(chunk.get("text")):
                chunks.append({"type": "text", "text": piece})

    def _add_detail(self, detail: Json) -> None:
        """Text and summaries come in pieces; a signature ends one, and encrypted data is whole."""
        details = self._message.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not details or not same or last.get("signature") or last.get("data"):
            details.append(dict(detail))
            return
        _extend(last, detail, "text", "summary")
        last |= {key: value for key, value in detail.items() if value and not last.get(key)}

    def _add_call(self, fragment: Json) -> Iterator[Delta]:
        index, call_id = count(fragment.get("index")), text(fragment.get("id"))
        function = obj(fragment.get("function"))
        name = text(function.get("name"))
        position = self._position.get(index)
        if position is None or starts_another_call(self._calls[position]["id"], call_id, name):
            position = self._position[index] = len(self._calls)
            self._calls.append({"id": call_id, "function": {}})
            self._message["tool_calls"] = self._calls
            yield CallStart(position, call_id, name)
        call = self._calls[position]
        call["id"] = call["id"] or call_id
        if name:
            call["function"]["name"] = name
        if fragment.get("extra_content"):
            call["extra_content"] = fragment["extra_content"]
        if piece := function.get("arguments"):
            piece = text(piece) or dumps(piece)
            _extend(call["function"], {"arguments": piece}, "arguments")
            yield ArgumentsDelta(position, piece)


def pieces(event: Json) -> Iterator[tuple[Hashable, Json, str]]:
    """The `Pieces` of Chat Completions."""
    for choice in objects(event.get("choices")):
        number, delta = count(choice.get("index")), obj(choice.get("delta"))
        for field, value in delta.items():
            if isinstance(value, str):  # Any, since hosts have names of their own for reasoning.
                yield (number, field), delta, field
            elif field == "content":
                for chunk in objects(value):
                    yield (number, field), chunk, "text"
                    for thought in objects(chunk.get("thinking")):
                        yield (number, field, "thinking"), thought, "text"
            elif field == "reasoning_details":
                for detail in objects(value):
                    yield (number, field, "text"), detail, "text"
                    yield (number, field, "summary"), detail, "summary"
            elif field == "tool_calls":
                for call in objects(value):
                    which = (number, field, count(call.get("index")))
                    yield which, obj(call.get("function")), "arguments"
                    yield which, obj(call.get("custom")), "input"
            elif field == "function_call":
                yield (number, field), obj(value), "arguments"


def starts_another_call(current_id: str, call_id: str, name: str) -> bool:
    """Some hosts number every call 0, or not at all, so a name with a new id starts another."""
    return name != "" and call_id != "" and current_id not in ("", call_id)


def _only_text(event: Json) -> str | None:
    """Nearly every chunk is one more piece of text, and needs no closer look."""
    try:
        (choice,) = event["choices"]
        delta = choice["delta"]
        piece = delta["content"]
    except (KeyError, TypeError, ValueError):
        return None
    has_more = (
        len(delta) > 1
        or event.get("usage")
        or "x_groq" in event
        or choice.get("finish_reason")
        or choice.get("usage")
        or "error" in choice
    )
    return piece if type(piece) is str and not has_more else None


def _extend(whole: Json, piece: Json, *keys: str) -> None:
    for key in keys:
        if more := text(piece.get(key)):
            whole[key] = text(whole.get(key)) + more
