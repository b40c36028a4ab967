"""The hand-off and the encoding of a history, with its older turns done once for all calls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from byline.core.conversation import Message, Request
from byline.core.conversation.prefixes import fold_settled
from byline.llm.providers import CODECS, Target
from byline.llm.providers.cache_markers import may_mark_earlier
from byline.llm.providers.chunks import Chunk, with_chunk
from byline.llm.routing import computer
from byline.llm.routing.handoff import HandOff
from byline.llm.routing.reasoning import digests


@dataclass(frozen=True)
class EncodedTurns:
    """The turns that nothing later can change, and the hand-off of those that follow."""

    hand_off: HandOff
    chunks: tuple[Chunk, ...] = ()
    has_reasoning: bool = False
    rewritten: Counter[str] = field(default_factory=Counter)


def translate(request: Request, target: Target) -> tuple[Request, list[str], EncodedTurns]:
    """As `hand_off`, but the request has only the messages that follow the encoded turns."""
    encode = CODECS[target.kind.dialect].encode_messages

    def extend(before: EncodedTurns, messages: Sequence[Message]) -> EncodedTurns:
        hand_off, rewritten = before.hand_off.copy(), before.rewritten.copy()
        hand_off.add(messages)
        closed = hand_off.close_older_turns()
        has_reasoning = before.has_reasoning or any(map(digests, closed))
        if request.from_agent:
            closed, _ = computer.in_format(closed, None, rewritten)
        chunks = with_chunk(before.chunks, encode(closed, target))
        return EncodedTurns(hand_off, chunks, has_reasoning, rewritten)

    empty = EncodedTurns(HandOff(target))
    given = (target, request.from_agent)
    older, done = fold_settled("translation", request.messages, empty, extend, given)
    hand_off = older.hand_off.copy() if done else older.hand_off  # Only a checkpoint is shared.
    hand_off.add(request.messages[done:])
    fitted, changes = hand_off.finish(request)
    recent = fitted.messages[len(hand_off.closed) :]
    if fitted.cache_marks and may_mark_earlier(
        fitted.cache_marks, encode(recent, target), older.chunks
    ):
        return translate(replace(request, messages=request.messages[:]), target)
    return replace(fitted, messages=recent), changes, older
