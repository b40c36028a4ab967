"""The requests of the speed benchmark."""

import json
import random
from dataclasses import dataclass, field

# Each conversation's number goes in its place, so that no two requests are the same.
NUMBER = "call-number-0000000"

_WORDS = ("self", "value", "return", "path", "=", "(", "):", "if", "for", "\n   ", '"name"', "None")
_RESULT_BYTES = 4600
_SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}},
    "required": ["path"],
}


@dataclass(frozen=True)
class Load:
    name: str
    chat: dict[str, object]  # For the relay, which cannot translate.
    messages: dict[str, object] | None  # For the gateways, where the load is a translation.
    calls: int
    target: float | None = None  # Byline's CPU time, as a multiple of the relay's.
    at_once: int = 1
    headers: dict[str, str] = field(default_factory=dict)
    # The later requests of the same conversation, as `chat` and `messages`. Then another begins.
    later: tuple[tuple[dict[str, object], dict[str, object] | None], ...] = ()


def asking(text: str, stream: bool = False) -> dict[str, object]:
    messages = [{"role": "user", "content": text}]
    return {"model": "bench", "max_tokens": 1000, "messages": messages, "stream": stream}


def history(rounds: int) -> tuple[dict[str, object], dict[str, object]]:
    """An agent's session in two dialects: ten tools, and in each round a call and its result.

    A longer one begins with a shorter one. No round or tool is the same in two conversations.
    """
    chance = random.Random(0)
    chat: list[object] = [{"role": "user", "content": "Fix the failing test."}]
    messages = list(chat)
    for n in range(rounds):
        call, asked = f"call_{chance.getrandbits(96):024x}", {"path": f"src/module{n}.py"}
        result = " ".join(chance.choices(_WORDS, k=_RESULT_BYTES))[: _RESULT_BYTES - 350]
        call, result = f"{call[:10]}{NUMBER}", NUMBER + result[len(NUMBER) :]
        function = {"name": "tool0", "arguments": json.dumps(asked)}
        said = {"role": "assistant", "content": "I will read that file."}
        chat += [
            said | {"tool_calls": [{"id": call, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call, "content": result},
        ]
        used = {"type": "tool_use", "id": call, "name": "tool0", "input": asked}
        messages += [
            said | {"content": [{"type": "text", "text": said["content"]}, used]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": call, "content": result}],
            },
        ]
    description = "Reads a file. " * 10 + NUMBER
    tools = [{"name": f"tool{n}", "description": description} for n in range(10)]
    functions = [{"type": "function", "function": tool | {"parameters": _SCHEMA}} for tool in tools]
    return (
        asking("") | {"messages": chat, "tools": functions},
        asking("")
        | {"messages": messages, "tools": [t | {"input_schema": _SCHEMA} for t in tools]},
    )


def growing(
    name: str, rounds: range, translated: bool, calls: int, target: float | None, at_once: int = 1
) -> Load:
    """Conversations that gain a round with each call. The first call of each is counted too."""
    first, *later = [(chat, it if translated else None) for chat, it in map(history, rounds)]
    return Load(name, *first, calls, target, at_once, later=tuple(later))


SMALL = Load("Small, sixteen clients", asking(f"Hello, {NUMBER}"), None, 2000, 3, at_once=16)
_NEW, _AROUND_40 = history(40), range(28, 53)
_BURST, _PACED = asking("answer:burst", stream=True), asking("answer:paced", stream=True)
BY_NAME = {
    "small": Load("Small", SMALL.chat, None, 800, 3.5),
    "sixteen": SMALL,
    "history": growing("200 KB of history", _AROUND_40, False, 150, 1.5),
    "translated": growing("200 KB of history, translated", _AROUND_40, True, 150, 1.8),
    "events": Load("200 events, translated", _BURST, _BURST, 600, 4),
    "relayed-events": Load("200 events, same dialect", _BURST, None, 300),
    "first": Load("200 KB never seen before", _NEW[0], None, 60),
    "first-translated": Load("200 KB never seen before, translated", *_NEW, 60),
    "huge": growing(
        "2 MB of history, translated, sixteen clients", range(399, 402), True, 48, None, 16
    ),
    "paced": Load(
        "200 events 10 ms apart, translated, 32 clients",
        _PACED,
        _PACED,
        32,
        at_once=32,
        headers={"x-parse": "yes"},
    ),
}
LOADS = list(BY_NAME.values())
