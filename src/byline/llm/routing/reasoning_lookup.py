"""Keeping a reply's reasoning, and finding it again from what a client sends back.

Clients drop reasoning, or have no place for it. So each reply leaves a `StoredReasoning`: its
reasoning, and an empty slot for each of its other parts. Three clues can lead back to it:

- the *handle*, which is in every id and signature that Byline made for the reply;
- the *place*, a digest of the turn and of the whole conversation before it;
- the *gist*, a digest of a tool call and of the question that led to it, for a client that
  rewrites its history. It is believed only if it leads to one reply alone.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from byline.core.conversation import (
    Message,
    Native,
    Opaque,
    Part,
    Reasoning,
    Request,
    Text,
    ToolCall,
    ToolResult,
)
from byline.core.conversation.prefixes import fold
from byline.llm.compat.protocol import HANDLE
from byline.llm.providers.wire import object_in
from byline.llm.routing.handoff import without_inline_thinking
from byline.llm.routing.reasoning import compactions, digest, digests, is_reasoning, lane_of

_MARKED = ("signature", "encrypted_content", "id")


class StoredReasoning(Struct, frozen=True):
    """A reply's reasoning, kept for a client. Its JSON is a storage format."""

    handle: str
    model: str  # LANE/ID
    issuer: str
    slots: Message
    lengths: tuple[int, ...]  # Of its texts, which a client may have joined.


class Clues(Struct, frozen=True):
    """The three keys by which a reply's stored reasoning can be found."""

    handle: str | None
    place: str
    gist: str | None


class KnownReasoning(Struct, frozen=True):
    """What the store says about a request's history, with one issuer in mind."""

    kept: dict[int, StoredReasoning]  # By the turn's place among the request's messages.
    issued_digests: frozenset[str]  # The digests of those pieces of reasoning that it issued.
    rejected: bool = False  # The issuer has just rejected its own, so none is listed.

    def about(self, count: int, pieces: Iterable[str] = ()) -> "KnownReasoning":
        """What it says of the first `count` messages, and of the pieces with these digests."""
        kept = {place: it for place, it in self.kept.items() if place < count}
        return KnownReasoning(kept, self.issued_digests.intersection(pieces), self.rejected)


class RecalledReasoning(Struct, frozen=True):
    """What the store says about a request's history."""

    # For each turn, the replies that it may be, the latest first.
    kept: dict[int, list[StoredReasoning]]
    issuers: dict[str, set[str]]  # Of each piece that the client holds, by its digest.

    def known_to(self, issuer: str) -> KnownReasoning:
        kept: dict[int, StoredReasoning] = {}
        seen: set[str] = set()
        for place, found in sorted(self.kept.items()):
            one = next((each for each in found if each.issuer == issuer), found[0])
            if one.handle in seen:  # The client has split the reply, and its reasoning goes once.
                one = replace(one, slots=Message("assistant", tuple(one.slots.calls)), lengths=())
            kept[place] = one
            seen.add(one.handle)
        return KnownReasoning(
            kept, frozenset(d for d, issuers in self.issuers.items() if issuer in issuers)
        )

    def last_issuer(self, request: Request) -> str | None:
        """The model, or at least the lane, that issued the latest reasoning in the history."""
        if not self.kept and not self.issuers:
            return None
        for place, turn in reversed(list(enumerate(request.messages))):
            if turn.role == "user" or not (place in self.kept or self.issuers):
                continue
            sealed = [
                i
                for piece in digests(turn) + compactions(turn)
                for i in self.issuers.get(piece, ())
            ]
            # A turn that only its text leads to may be another conversation's, and ties nothing.
            if turn.calls or sealed or handle_in(turn):
                for kept in self.kept.get(place, ()):
                    if any(map(is_reasoning, kept.slots.parts)):
                        return kept.model
            if sealed:
                return lane_of(min(sealed))
        return None


class RequestClues(Struct):
    """The clues to each turn of a request, and to the reply that it is about to get."""

    _before: "hashlib._Hash"
    _question: str = ""
    _count: int = 0
    turns: dict[int, Clues] = {}
    # The digests of what the client holds itself.
    reasoning: list[str] = []
    compactions: list[str] = []

    @classmethod
    def of(cls, request: Request) -> "RequestClues":
        # By the prompt's hash, since the prompt itself is not counted in a prefix's size.
        prompt = hashlib.sha256(msgspec.json.encode(request.system))
        return fold("clues", request.messages, cls(prompt), cls._extended, prompt.digest())

    def _extended(self, messages: Sequence[Message]) -> "RequestClues":
        new = RequestClues(self._before.copy(), self._question, self._count, self.turns.copy())
        new.reasoning, new.compactions = self.reasoning.copy(), self.compactions.copy()
        new._add(messages)
        return new

    def _add(self, messages: Sequence[Message]) -> None:
        for place, message in enumerate(messages, self._count):
            if message.role == "assistant":
                self.turns[place] = self.for_turn(message)
                self.reasoning += digests(message)
                self.compactions += compactions(message)
            elif not message.results:
                self._question = message.text
            for part in message.parts:
                if type(part) is not Reasoning and type(part) is not Opaque:
                    self._before.update(msgspec.json.encode(_visible(part)))
        self._count += len(messages)

    def for_turn(self, turn: Message) -> Clues:
        """The clues to `turn`, if it comes next."""
        # The first call stands for all, since a client may put each result right after its call.
        calls = turn.calls
        call = (calls[0].id, object_in(calls[0].arguments)) if calls else None
        place = digest([self._before.hexdigest(), call or turn.text.strip()])
        return Clues(handle_in(turn), place, digest([self._question, call]) if call else None)


def keep(reply: Message, handle: str, model: str, issuer: str) -> StoredReasoning | None:
    """`reply` has the ids that the client was given. None if there is nothing to give back."""
    plain = all(isinstance(part, Text) and not is_reasoning(part) for part in reply.parts)
    if plain and without_inline_thinking(reply.text) == reply.text:
        return None
    lengths = tuple(len(part.text) for part in reply.parts if isinstance(part, Text))
    # A summary is all that is left of reasoning which the provider kept, and cannot go back.
    parts = [p for p in reply.parts if not (isinstance(p, Reasoning) and p.form == "summary")]
    return StoredReasoning(
        handle, model, issuer, replace(reply, parts=tuple(_slot(p, issuer) for p in parts)), lengths
    )


def as_given(reply: Message, ids: Sequence[str]) -> Message:
    """`reply` with the call ids that the client was given."""
    if not ids:
        return reply
    given = iter(ids)
    parts = (
        replace(part, id=next(given, part.id), issued_id=part.id)
        if isinstance(part, ToolCall)
        else part
        for part in reply.parts
    )
    return replace(reply, parts=tuple(parts))


def restore(turn: Message, kept: StoredReasoning) -> Message:
    """The client's text and calls, set among the reasoning as the issuer had them."""
    texts = _split(turn.text, kept.lengths)
    calls = turn.calls
    blocks = [part for part in turn.parts if isinstance(part, Opaque)]
    parts: list[Part] = [] if kept.lengths or not turn.text else [Text(turn.text)]
    for slot in kept.slots.parts:
        match slot:
            case Reasoning():
                parts.append(slot)
            case Text():
                parts.append(replace(slot, text=next(texts)))
            case ToolCall() if call := next((c for c in calls if c.id == slot.id), None):
                calls.remove(call)
                parts.append(replace(call, native=slot.native, issued_id=slot.issued_id))
            case Opaque() if blocks:
                parts.append(blocks.pop(0))
    return replace(turn, parts=(*parts, *blocks, *calls))


def _slot(part: Part, issuer: str) -> Part:
    match part:
        case Text():
            fields = dict(part.native.fields) if part.native else {}
            fields.pop("citations", None)
            return Text("", Native(issuer, fields))
        case ToolCall():
            return ToolCall(part.id, "", "", part.native, issued_id=part.issued_id)
        case Opaque():
            return Opaque(part.kind, Native(issuer, {}))
    return part


def _split(text: str, lengths: tuple[int, ...]) -> Iterator[str]:
    if sum(lengths) != len(text):  # The client has changed it, so it goes whole in the main slot.
        main = lengths.index(max(lengths))
        lengths = tuple(len(text) if n == main else 0 for n in range(len(lengths)))
    for length in lengths:
        yield text[:length]
        text = text[length:]


def _visible(part: Part) -> object:
    if type(part) is Text:
        return part.text
    if type(part) is ToolCall:
        return part.id, part.name, part.arguments
    return (part.text, part.files) if type(part) is ToolResult else part


def handle_in(turn: Message) -> str | None:
    marks = ""
    for part in turn.parts:
        if isinstance(part, ToolCall):
            marks += f" {part.id}"
        if (native := getattr(part, "native", None)) and native.fields:
            marks += "".join(f" {native.fields.get(name)!s:.80}" for name in _MARKED)
    return found[0] if (found := HANDLE.search(marks)) else None
