from collections.abc import Hashable, Iterator

from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Delta,
    Progress,
    ReasoningDelta,
    TextDelta,
)
from byline.llm.providers.chat.calls import Placed, StreamedCalls
from byline.llm.providers.chat.reply import answer_in, finish_reason, reasoning_fields, thinking_in
from byline.llm.providers.wire import NATIVE_ENDINGS, Json, count, obj, objects, text

_GATHERED = ("reasoning_content", "reasoning", "reasoning_details")
_SERVER_TOOLS = ("annotations", "executed_tools")  # With these, token counts cannot be checked.


class ChatStream:
    """The `StreamDecoder` for Chat Completions."""

    def __init__(self) -> None:
        self.body: Json = {}
        self._pieces: list[Json] = []
        self._message: Json = {"content": self._pieces}
        self._choice: Json = {"message": self._message}
        self._calls: list[Json] = []
        self._streamed_calls = StreamedCalls()

    @property
    def complete(self) -> bool:
        return bool(self._choice.get("finish_reason"))

    def feed(self, event: Json) -> list[Delta]:
        """Nearly every chunk adds to one field of a reply that has begun, and has nothing else."""
        if "choices" in self.body and event.get("model") == self.body.get("model"):
            name, value = _only_field(event)
            if name == "content" and type(value) is str:
                self._pieces.append({"type": "text", "text": value})
                return [TextDelta(value)]
            if name in ("reasoning_content", "reasoning") and type(value) is str:
                _extend(self._message, {name: value}, name)
                return [ReasoningDelta(value)]
            if name == "tool_calls":
                placed = self._streamed_calls.place({name: value})
                return [delta for each in placed for delta in self._add_call(each)]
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
        ending = {"finish_reason": finish_reason(choice), "error": choice.get("error")}
        if ending["finish_reason"]:
            ending |= {key: choice.get(key) for key in NATIVE_ENDINGS}
        self._choice |= {key: value for key, value in ending.items() if value}
        return list(self._add(obj(choice.get("delta"))))

    def _add(self, delta: Json) -> Iterator[Delta]:
        _extend(self._message, delta, "reasoning_content", "reasoning", "refusal")
        self._add_content(delta.get("content"))
        for name in _SERVER_TOOLS:
            if found := objects(delta.get(name)):
                self._message.setdefault(name, []).extend(found)
        if supplied := delta.get("provider_metadata"):  # Fingerprints read it.
            self._message["provider_metadata"] = supplied
        for detail in objects(delta.get("reasoning_details")):
            self._add_detail(detail)
        for name, value in reasoning_fields(delta).items():
            if name not in _GATHERED:  # A signature, which comes whole.
                self._message[name] = value
        if thinking := thinking_in(delta):
            yield ReasoningDelta(thinking)
        if answer := answer_in(delta):
            yield TextDelta(answer)
        for placed in self._streamed_calls.place(delta):
            yield from self._add_call(placed)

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

    def _add_call(self, placed: Placed) -> Iterator[Delta]:
        fragment, streamed, is_first, more_name, piece = placed
        if is_first:
            self._calls.append({"function": {}})
            self._message["tool_calls"] = self._calls
        call = self._calls[streamed.position]
        call["id"], call["function"]["name"] = streamed.id, streamed.name
        if is_first or more_name:
            yield CallStart(streamed.position, streamed.id, streamed.name)
        if fragment.get("extra_content"):
            call["extra_content"] = fragment["extra_content"]
        if piece:
            _extend(call["function"], {"arguments": piece}, "arguments")
            yield ArgumentsDelta(streamed.position, piece)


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


def _only_field(event: Json) -> tuple[str, object]:
    """The name and value of a delta's field, if the chunk says no more than that."""
    try:
        (choice,) = event["choices"]
        delta = choice["delta"]
        (name,) = [name for name in delta if delta[name] and name != "role"]
    except (LookupError, TypeError, ValueError):
        return "", None
    has_more = (
        event.get("usage")
        or "x_groq" in event
        or "prompt_progress" in event
        or choice.get("finish_reason")
        or choice.get("usage")
        or "error" in choice
    )
    return ("", None) if has_more else (name, delta[name])


def _extend(whole: Json, piece: Json, *keys: str) -> None:
    for key in keys:
        if more := text(piece.get(key)):
            whole[key] = text(whole.get(key)) + more
