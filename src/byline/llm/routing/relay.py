"""Preparing a client's request, for a lane of its own dialect or of another.

In its own dialect the body goes on as it came, unknown fields and all. Only turns whose reasoning
is missing or belongs elsewhere are rewritten, and then whatever the host is known to refuse.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from msgspec.structs import replace

from byline.core.conversation import (
    Document,
    Image,
    Message,
    ModelError,
    Opaque,
    Reasoning,
    Request,
    ToolResult,
)
from byline.llm.compat import ClientDialect, ClientRequest
from byline.llm.compat.protocol import text_slots
from byline.llm.providers import Target
from byline.llm.providers.cache_markers import marks_in
from byline.llm.providers.effort import BUDGETS
from byline.llm.providers.inline_thinking import put_back
from byline.llm.providers.wire import Json, count, obj, text
from byline.llm.routing.call_ids import CallIds
from byline.llm.routing.handoff import (
    DANGLING_REASONING,
    FOREIGN_BLOCK,
    WITHHELD,
    counted,
    without_inline_thinking,
)
from byline.llm.routing.options import RANDOMNESS, fit_effort
from byline.llm.routing.reasoning import compactions, digests, is_reasoning, without_reasoning
from byline.llm.routing.reasoning_lookup import KnownReasoning, StoredReasoning, handle_in, restore
from byline.llm.routing.tools import fit_parameters

RESTORED = "restored reasoning from the store"
_UNKNOWN = "withheld reasoning that is not known to come from this lane"
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")

Verdict = Literal["keep", "restore", "strip", "tidy", "drop"]


def can_relay(dialect: ClientDialect, inbound: ClientRequest, target: Target) -> bool:
    """False where the dialects differ, or where files must be taken out of the history."""
    if dialect.name != target.kind.dialect:
        return False
    parts = [part for message in inbound.request.messages for part in message.parts]
    parts += [file for part in parts if isinstance(part, ToolResult) for file in part.files]
    lacks = {Image: target.model.images is False, Document: not target.kind.documents}
    return not any(lacks.get(type(p)) for p in parts)


def check_translatable(inbound: ClientRequest) -> None:
    if inbound.untranslatable:
        raise ModelError("unsupported", f"This lane cannot be sent {inbound.untranslatable[0]}.")


def restored(
    inbound: ClientRequest, known: KnownReasoning, target: Target
) -> tuple[Request, list[str]]:
    """For a translation: the request with its kept reasoning in place, ready for the hand-off."""
    check_translatable(inbound)
    changes: Counter[str] = Counter()
    messages = list(inbound.request.messages)
    for place in inbound.spans:
        if kept := known.kept.get(place):
            messages[place] = restore(messages[place], kept)
            changes[RESTORED] += kept.issuer == target.issuer and bool(digests(kept.slots))
        elif carried := digests(messages[place]):
            changes[_UNKNOWN] += 0 if known.rejected else len(carried)
            messages[place] = without_reasoning(messages[place])
    request = replace(inbound.request, messages=tuple(messages))
    marks = marks_in(inbound.body)
    if target.kind.dialect == "messages" or target.needs_cache_markers:
        request = replace(request, cache_marks=marks)
    else:
        changes["left out cache_control, which the lane does not take"] += len(marks)
    return request, inbound.changes + counted(changes)


def _verdict(
    turn: Message, kept: StoredReasoning | None, own: StoredReasoning | None, known: KnownReasoning
) -> Verdict:
    """`own` is `kept`, if the target issued it."""
    carried = digests(turn)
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


class RelayedRequest:
    """A request for a lane of the client's own dialect."""

    def __init__(
        self,
        dialect: ClientDialect,
        inbound: ClientRequest,
        known: KnownReasoning,
        target: Target,
        stream: bool,
    ) -> None:
        self.body: Json = _copied(inbound.body)
        self.has_reasoning = False
        self._relay, self._known, self._target = dialect.relay, known, target
        self._changes: Counter[str] = Counter()
        self._ids = CallIds(target, self._changes)
        self._sent_ids: dict[str, str] = {}  # Only those that differ from the client's.

        self.body["model"] = target.upstream
        if stream != inbound.request.stream:
            self.body["stream"] = stream
            if stream and target.kind.most_unstreamed:
                self._changes["asked for a stream, without which the lane gives less output"] += 1
        if isinstance(items := self.body.get(dialect.relay.history), list):
            self.body[dialect.relay.history] = list(self._history(items, inbound))
        options = list(self._fit_options())
        self._fit_to_the_host()
        self.changes = counted(self._changes) + options

    def _history(self, items: list[Json], inbound: ClientRequest) -> Iterator[Json]:
        done = 0
        for place, span in inbound.spans.items():
            yield from self._with_sent_ids(items[done : span.start])
            turn, kept = inbound.request.messages[place], self._known.kept.get(place)
            yield from self._turn(items[span.start : span.stop], turn, kept)
            done = span.stop
        yield from self._with_sent_ids(items[done:])

    def _turn(self, items: list[Json], turn: Message, kept: StoredReasoning | None) -> list[Json]:
        if not self._known.issued_digests.issuperset(compactions(turn)):
            raise ModelError(
                "unsupported",
                "The history holds an encrypted compaction that this lane did not issue. "
                "Go back to the model that made it, or start a new conversation.",
            )
        own = kept if kept and kept.issuer == self._target.issuer else None
        match verdict := _verdict(turn, kept, own, self._known):
            case "drop":
                self._changes[DANGLING_REASONING] += 1
                return []
            case "keep":
                self.has_reasoning |= any(map(is_reasoning, turn.parts))
            case "restore" if own:
                self._changes[RESTORED] += 1
                self.has_reasoning = True
                whole = replace(turn, parts=put_back(restore(turn, own).parts))
                items = self._relay.encode_turn(whole, self._target)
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
            self._changes[WITHHELD] += len(digests(foreign.slots))
        elif not self._known.rejected:
            self._changes[_UNKNOWN] += sum(map(is_reasoning, turn.parts))
        blocks = sum(isinstance(part, Opaque) for part in turn.parts)
        self._changes[FOREIGN_BLOCK] += blocks - len(compactions(turn))

    def _tidied(self, items: list[Json], quietly: bool) -> list[Json]:
        """Without thinking in its text, or item ids that tie it to reasoning which is not there."""
        for item in items:
            for holder, key in text_slots(item):
                if (answer := without_inline_thinking(holder[key])) != holder[key]:
                    holder[key] = answer
                    self._changes[_UNKNOWN] += 1
            if "id" in item and item.get("type") in ("message", "function_call") and not quietly:
                del item["id"]
                self._changes["left out an item's id, which may be another lane's"] += 1
        return items

    def _with_sent_ids(self, items: list[Json]) -> list[Json]:
        for item in items if self._sent_ids else ():
            for holder, key in self._relay.results(item):
                holder[key] = self._sent_ids.get(holder[key], holder[key])
        return items

    def _fit_options(self) -> Iterator[str]:
        """What the catalogue says that the model refuses. An alias can hide that from a client."""
        body, target, model = self.body, self._target, self._target.model
        *steps, key = self._relay.effort
        holder = obj(body.get(steps[0])) if steps else body
        effort = text(holder.get(key))
        if effort and model.reasoning == "none":
            del holder[key]
            yield "left out the effort, since the model does not reason"
        elif effort in BUDGETS:
            notes: list[str] = []
            holder[key] = fit_effort(effort, target, notes)
            yield from notes
        for name in _OUTPUT_LIMITS:
            if model.max_output and count(body.get(name)) > model.max_output:
                body[name] = model.max_output
                yield f"lowered the output limit to the model's {model.max_output}"
        # OpenAI's models take them while they do not reason.
        fixed = model.sampling is False and not (
            model.vendor == "openai" and holder.get(key) == "none"
        )
        refused = (*target.kind.refuses, *RANDOMNESS) if fixed else target.kind.refuses
        for name in refused:
            value = body.pop(name, None)
            # A host without stream_options sends the usage unasked.
            if value is not None and value is not False and name != "stream_options":
                yield f"left out {name}, which the lane refuses"

    def _fit_to_the_host(self) -> None:
        target = self._target
        self._changes.update(self._relay.fit(self.body, target))
        if target.kind.dialect == "messages" or target.kind.typed_branches:
            for holder, key in self._relay.schemas(self.body):
                if isinstance(holder.get(key), dict):
                    holder[key] = fit_parameters(holder[key], target, self._changes)


def _copied(value: Any) -> Any:
    """Several times faster than `deepcopy`, and than a trip through JSON, which copies the text."""
    if type(value) is dict:
        return {k: v if type(v) is str else _copied(v) for k, v in value.items()}
    return [_copied(inner) for inner in value] if type(value) is list else value
