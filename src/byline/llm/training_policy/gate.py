"""The one gate. Whatever goes to an export or to a trainer's server has been through `screen`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from byline.core.conversation import (
    Message,
    Native,
    Opaque,
    Part,
    Reasoning,
    Stop,
    Text,
    ToolCall,
    ToolResult,
)
from byline.core.conversation.eligibility import Bar, Eligibility
from byline.llm.routing.handoff import without_inline_thinking
from byline.llm.routing.reasoning import compactions, digests, is_reasoning
from byline.llm.training_policy import echoes

WITHHELD = "[Part of this conversation is withheld.]"
_NOBODYS = Native("", {})
_NOT_PLAIN = re.compile(r"signature|encrypted|redacted|summary|^data$", re.IGNORECASE)
_TAGS = re.compile(r"^\s*<think>|</think>\s*$")


class JudgedMessage(Struct, frozen=True):
    """A message, whether it may be trained on, and where it came from."""

    message: Message
    eligibility: Eligibility
    time: str | None = None
    receipt: str | None = None  # These two are set for a reply whose origin is known.
    model: str | None = None
    stop: Stop | None = None

    @property
    def bar(self) -> Bar | None:
        return self.eligibility.bar


def screen(lines: Sequence[JudgedMessage], barred: Iterable[str] = ()) -> list[JudgedMessage]:
    """The same lines, with a bar on each that carries barred text and nothing sealed in the rest.

    `barred` has the pieces of barred text from other conversations that could turn up in this one.
    """
    if all(line.bar for line in lines):
        return [*lines]
    done: list[JudgedMessage] = []
    echoed, unquotable = barred_pieces(lines).union(barred), _unquotable(lines)
    calls_bar: Bar | None = None
    for line in lines:
        message, bar, is_reply = line.message, line.bar, line.message.role == "assistant"
        if calls_bar and not bar and message.results:
            bar = "retold"  # A result means nothing without its call, and often repeats it.
        if not bar and (echoed or (is_reply and unquotable)):
            said = echoes.pieces(message)
            if is_reply:
                echoed |= said & unquotable
            bar = None if echoed.isdisjoint(said) else "retold"
        if is_reply:
            calls_bar = bar
        if bar:
            done.append(line if line.bar else replace(line, eligibility=Eligibility(bar)))
        elif is_reply:
            done.append(replace(line, message=plain(message, line.eligibility.thinks)))
        else:
            done.append(line)
    return done


def barred_pieces(lines: Sequence[JudgedMessage]) -> set[str]:
    """What a barred reply only repeats from earlier, such as a line of a file, is not its own."""
    barred, known, read = set[str](), set[str](), 0
    for number, line in enumerate(lines):
        if line.bar and line.message.role == "assistant":
            known.update(*(echoes.pieces(it.message) for it in lines[read:number] if not it.bar))
            barred |= echoes.pieces(line.message) - known
            read = number
    return barred


def _unquotable(lines: Sequence[JudgedMessage]) -> set[str]:
    """What was told to the model only in barred messages. A file can be read again, and cleared."""
    told = [line for line in lines if line.message.role == "user"]
    hidden = set[str]().union(*(echoes.pieces(line.message) for line in told if line.bar))
    return hidden.difference(*(echoes.pieces(it.message) for it in told if hidden and not it.bar))


def shown(lines: Sequence[JudgedMessage]) -> list[JudgedMessage]:
    """Screened lines, with a note in place of each run of barred ones."""
    found: list[JudgedMessage] = []
    awaited: set[str] = set()
    for line in lines:
        if not line.bar:
            found.append(line)
        elif owed := [it for it in line.message.results if it.call_id in awaited]:
            blanks = tuple(ToolResult(it.call_id, WITHHELD) for it in owed)
            found.append(JudgedMessage(Message("user", blanks), line.eligibility))
        elif not (found and found[-1].bar and not found[-1].message.results):
            found.append(JudgedMessage(Message("user", (Text(WITHHELD),)), line.eligibility))
        if line.message.role == "assistant":
            awaited = set() if line.bar else {call.id for call in line.message.calls}
    return found


def holds_sealed(message: Message) -> bool:
    """Whether it has reasoning, or a summary of the history, that only its issuer can read."""
    for part in message.parts:
        if type(part) is Reasoning:
            if part.form != "summary" and not _is_plain(part):
                return True
        elif type(part) is Opaque:
            if compactions(alone := Message(message.role, (part,))) or digests(alone):
                return True
        elif is_reasoning(part):
            return True
    return False


def plain(message: Message, thinks: bool) -> Message:
    """A reply with no wire fields, and with no reasoning unless it is plain and `thinks` is set."""
    # Readable text beside a sealed part, such as Gemini's signature on a call, is its summary.
    return Message("assistant", tuple(_plain_parts(message, thinks and not holds_sealed(message))))


def _plain_parts(message: Message, thinks: bool) -> Iterator[Part]:
    for part in message.parts:
        if type(part) is Text:
            answer = without_inline_thinking(part.text)
            if thinks and (inline := part.text[: len(part.text) - len(answer)]):
                yield Reasoning("readable", _TAGS.sub("", inline).strip(), _NOBODYS)
            if answer:
                yield Text(answer)
        elif type(part) is ToolCall:
            yield ToolCall(part.id, part.name, part.arguments, namespace=part.namespace)
        elif type(part) is Reasoning and thinks and part.text and part.form == "readable":
            yield Reasoning("readable", part.text, _NOBODYS)


def _is_plain(reasoning: Reasoning) -> bool:
    return reasoning.form == "readable" and not _looks_sealed(reasoning.native.fields)


def _looks_sealed(value: object) -> bool:
    """Hosts have names of their own for a signature, which a codec may not know."""
    if isinstance(value, list):
        return any(map(_looks_sealed, value))
    if not value or not isinstance(value, dict):
        return False
    named = (str(inner) if name == "type" else name for name, inner in value.items() if inner)
    return any(map(_NOT_PLAIN.search, named)) or any(map(_looks_sealed, value.values()))
