"""Preparing a client's request, for a lane of its own dialect or of another.

In its own dialect the body goes on as it came, unknown fields and all. Only turns whose reasoning
is missing or belongs elsewhere are rewritten, and then whatever the host is known to refuse.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from byline.core.conversation import (
    Message,
    ModelError,
    Request,
)
from byline.core.conversation.prefixes import History, fold
from byline.llm.compat import ClientDialect, ClientRequest
from byline.llm.providers import Target
from byline.llm.providers.cache_markers import marks_in
from byline.llm.providers.chunks import Chunk
from byline.llm.providers.effort import BUDGETS
from byline.llm.providers.wire import Json, count, obj, text
from byline.llm.routing.handoff import (
    counted,
)
from byline.llm.routing.options import RANDOMNESS, fit_effort
from byline.llm.routing.reasoning import digests, without_reasoning
from byline.llm.routing.reasoning_lookup import KnownReasoning, restore
from byline.llm.routing.relayed_history import RESTORED, UNKNOWN_REASONING, RelayedHistory, copied
from byline.llm.routing.size import tally
from byline.llm.routing.tools import fit_parameters

_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def can_relay(dialect: ClientDialect, inbound: ClientRequest, target: Target) -> bool:
    """False where the dialects differ, or where files must be taken out of the history."""
    if dialect.name != target.kind.dialect:
        return False
    if target.kind.documents and target.model.images is not False:
        return True
    held = tally(inbound.request.messages)
    if held.has_images and target.model.images is False:
        return False
    return target.kind.documents or not held.has_documents


def check_translatable(inbound: ClientRequest) -> None:
    if inbound.untranslatable:
        raise ModelError("unsupported", f"This lane cannot be sent {inbound.untranslatable[0]}.")


class _Restored(NamedTuple):
    messages: tuple[Message, ...]
    changes: Counter[str]
    known: KnownReasoning  # About those messages.


def restored(
    inbound: ClientRequest, known: KnownReasoning, target: Target
) -> tuple[Request, list[str]]:
    """For a translation: the request with its kept reasoning in place, ready for the hand-off."""
    check_translatable(inbound)

    def extend(before: _Restored, more: Sequence[Message]) -> _Restored:
        messages, changes = list(before.messages), before.changes.copy()
        for place, message in enumerate(more, len(messages)):
            if kept := known.kept.get(place):
                message = restore(message, kept)
                changes[RESTORED] += kept.issuer == target.issuer and bool(digests(kept.slots))
            elif place in inbound.spans and (carried := digests(message)):
                changes[UNKNOWN_REASONING] += 0 if known.rejected else len(carried)
                message = without_reasoning(message)
            messages.append(message)
        return _Restored(tuple(messages), changes, known.about(len(messages)))

    def holds(state: _Restored) -> bool:
        return state.known == known.about(len(state.messages))

    sent, empty = inbound.request.messages, _Restored((), Counter(), known)
    messages, changes, _ = fold("restoring", sent, empty, extend, target.issuer, holds)
    if isinstance(sent, History):
        messages = History.of(messages, sent.checkpoints, sent.settled)
    request = replace(inbound.request, messages=messages)
    marks = marks_in(inbound.body)
    if target.kind.dialect == "messages" or target.needs_cache_markers:
        request = replace(request, cache_marks=marks)
    else:
        changes["left out cache_control, which the lane does not take"] += len(marks)
    return request, inbound.changes + counted(changes)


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
        key = dialect.relay.history
        self.body: Json = {k: v if k == key else copied(v) for k, v in inbound.body.items()}
        self.chunks: Sequence[Chunk] = ()  # The start of the history, which `body` then lacks.
        self._relay, self._target = dialect.relay, target
        self._changes: Counter[str] = Counter()

        self.body["model"] = target.upstream
        if stream != inbound.request.stream:
            self.body["stream"] = stream
            if stream and target.kind.most_unstreamed:
                self._changes["asked for a stream, without which the lane gives less output"] += 1
        history = None
        if isinstance(self.body.get(key), list):
            history = RelayedHistory.of(inbound, dialect.relay, known, target)
            self.body[key] = history.items
            self._changes.update(history.changes)
        options = list(self._fit_options())
        self._fit_to_the_host()
        if history:
            self.chunks, self.body[key] = history.split(self.body[key])
        self.has_reasoning = bool(history and history.has_reasoning)
        self.changes = counted(self._changes) + options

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
