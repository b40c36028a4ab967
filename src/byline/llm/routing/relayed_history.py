"""A client's history for a lane of its own dialect, with each turn's reasoning seen to once."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import Any, Literal

from msgspec.structs import replace

from byline.core.conversation import (
    Message,
    ModelError,
    Opaque,
    Reasoning,
)
from byline.core.conversation.prefixes import fold_settled, starts_with
from byline.llm.compat import ClientRequest
from byline.llm.compat.protocol import RelayRules, text_slots
from byline.llm.providers import Target
from byline.llm.providers.chunks import Chunk, with_chunk
from byline.llm.providers.inline_thinking import put_back
from byline.llm.providers.wire import Json
from byline.llm.routing.call_ids import CallIds
from byline.llm.routing.handoff import (
    DANGLING_REASONING,
    FOREIGN_BLOCK,
    WITHHELD,
    without_inline_thinking,
)
from byline.llm.routing.reasoning import compactions, digests, is_reasoning
from byline.llm.routing.reasoning_lookup import KnownReasoning, StoredReasoning, handle_in, restore

RESTORED = "restored reasoning from the store"
UNKNOWN_REASONING = "withheld reasoning that is not known to come from this lane"

Verdict = Literal["keep", "restore", "strip", "tidy", "drop"]


class RelayedHistory:
    """The items to send. Other calls share them, and those that need no change are the client's."""

    def __init__(self, relay: RelayRules, known: KnownReasoning, target: Target) -> None:
        self.items: list[Json] = []
        self.changes: Counter[str] = Counter()
        self.has_reasoning = False
        self._relay, self._known, self._target = relay, known, target
        self._ids = CallIds(target, self.changes)
        self._sent_ids: dict[str, str] = {}  # Only those that differ from the client's.
        self._pieces: set[str] = set()  # The digests that `known` was asked about.
        self._messages_read = self._items_read = 0
        self._chunks: tuple[Chunk, ...] = ()
        self._encoded: Sequence[Json] = ()  # The items in those.

    @classmethod
    def of(
        cls, inbound: ClientRequest, relay: RelayRules, known: KnownReasoning, target: Target
    ) -> "RelayedHistory":
        def settle(before: RelayedHistory, messages: Sequence[Message]) -> RelayedHistory:
            after = before._copy(known)
            after._add(messages, inbound)
            after._chunks = with_chunk(before._chunks, after.items[len(before.items) :])
            after._encoded = after.items
            after._known = known.about(after._messages_read, after._pieces)
            return after

        def holds(state: RelayedHistory) -> bool:
            return state._known == known.about(state._messages_read, state._pieces)

        messages, empty = inbound.request.messages, cls(relay, known, target)
        older, done = fold_settled("relay", messages, empty, settle, target, holds)
        whole = older._copy(known) if done else older  # Only a checkpoint is shared.
        whole._add(messages[done:], inbound)
        whole._add_between_turns(inbound.body[relay.history][whole._items_read :])
        return whole

    def split(self, fitted: list[Json]) -> tuple[Sequence[Chunk], list[Json]]:
        """The start of `fitted` as it was encoded before, if it is unchanged, and the rest."""
        if starts_with(fitted, self._encoded):
            return self._chunks, fitted[len(self._encoded) :]
        return (), fitted

    def _copy(self, known: KnownReasoning) -> "RelayedHistory":
        new = copy(self)
        new.items, new.changes, new._known = self.items.copy(), self.changes.copy(), known
        new._ids, new._sent_ids = self._ids.copy(new.changes), self._sent_ids.copy()
        new._pieces = self._pieces.copy()
        return new

    def _add(self, messages: Sequence[Message], inbound: ClientRequest) -> None:
        items = inbound.body[self._relay.history]
        for place, turn in enumerate(messages, self._messages_read):
            if span := inbound.spans.get(place):
                self._add_between_turns(items[self._items_read : span.start])
                own = copied(items[span.start : span.stop])
                self.items += self._turn(own, turn, self._known.kept.get(place))
                self._items_read = span.stop
        self._messages_read += len(messages)

    def _add_between_turns(self, items: list[Json]) -> None:
        self.items += self._with_sent_ids(copied(items)) if self._sent_ids else items

    def _turn(self, items: list[Json], turn: Message, kept: StoredReasoning | None) -> list[Json]:
        carried, compacted = digests(turn), compactions(turn)
        self._pieces.update(carried, compacted)
        if not self._known.issued_digests.issuperset(compacted):
            raise ModelError(
                "unsupported",
                "The history holds an encrypted compaction that this lane did not issue. "
                "Go back to the model that made it, or start a new conversation.",
            )
        own = kept if kept and kept.issuer == self._target.issuer else None
        match verdict := _verdict(turn, carried, kept, own, self._known):
            case "drop":
                self.changes[DANGLING_REASONING] += 1
                return []
            case "keep":
                self.has_reasoning |= any(map(is_reasoning, turn.parts))
            case "restore" if own:
                self.changes[RESTORED] += 1
                self.has_reasoning = True
                whole = replace(turn, parts=put_back(restore(turn, own).parts))
                items = copied(self._relay.encode_turn(whole, self._target))
            case "strip":
                self._count_withheld(turn, None if own else kept)
                items = self._relay.strip(items if own else self._tidied(items, quietly=True))
            case _:
                items = self._tidied(items, quietly=False)

        foreign = verdict == "strip" and kept is not None and own is None
        issued = {call.id: call.issued_id for call in own.slots.calls} if own else {}
        for holder, key in (slot for item in items for slot in self._relay.calls(item)):
            given = holder[key]
            holder[key] = self._ids.assign(issued.get(given) or given, foreign)
            if holder[key] != given or given in self._sent_ids:
                self._sent_ids[given] = holder[key]
        return self._with_sent_ids(items)

    def _count_withheld(self, turn: Message, foreign: StoredReasoning | None) -> None:
        if foreign:
            self.changes[WITHHELD] += len(digests(foreign.slots))
        elif not self._known.rejected:
            self.changes[UNKNOWN_REASONING] += sum(map(is_reasoning, turn.parts))
        blocks = sum(isinstance(part, Opaque) for part in turn.parts)
        self.changes[FOREIGN_BLOCK] += blocks - len(compactions(turn))

    def _tidied(self, items: list[Json], quietly: bool) -> list[Json]:
        """Without thinking in its text, or item ids that tie it to reasoning which is not there."""
        for item in items:
            for holder, key in text_slots(item):
                if (answer := without_inline_thinking(holder[key])) != holder[key]:
                    holder[key] = answer
                    self.changes[UNKNOWN_REASONING] += 1
            if "id" in item and item.get("type") in ("message", "function_call") and not quietly:
                del item["id"]
                self.changes["left out an item's id, which may be another lane's"] += 1
        return items

    def _with_sent_ids(self, items: list[Json]) -> list[Json]:
        for item in items if self._sent_ids else ():
            for holder, key in self._relay.results(item):
                holder[key] = self._sent_ids.get(holder[key], holder[key])
        return items


def _verdict(
    turn: Message,
    carried: list[str],
    kept: StoredReasoning | None,
    own: StoredReasoning | None,
    known: KnownReasoning,
) -> Verdict:
    """`carried` is the turn's digests. `own` is `kept`, if the target issued it."""
    stored = digests(own.slots) if own else []
    if carried and all(isinstance(part, Reasoning) for part in turn.parts):
        return "drop"
    if carried and known.issued_digests.issuperset(carried) and len(carried) >= len(stored):
        return "keep"
    if stored:
        return "restore"
    if carried or handle_in(turn) or (kept and not own):
        return "strip"
    return "keep" if own else "tidy"  # Nothing in it is sealed, but nothing shows whose it is.


def copied(value: Any) -> Any:
    """Several times faster than `deepcopy`, and than a trip through JSON, which copies the text."""
    if type(value) is dict:
        return {k: v if type(v) is str else copied(v) for k, v in value.items()}
    return [copied(inner) for inner in value] if type(value) is list else value
