"""Where a turn stands and why it ended, by its entries. No I/O."""

from collections.abc import Sequence

from byline.agent import limits, transcript
from byline.agent.entries import AssistantMessage, Entry, TurnHalted, TurnResumed
from byline.core.config import Limits
from byline.server.schemas import StopReason


def starts(entries: Sequence[Entry]) -> list[int]:
    """For each turn, the id of the event that began it."""
    return [
        number
        for number, entry in enumerate(entries, 1)
        if transcript.is_request(entry) or type(entry) is TurnResumed
    ]


def stop_reason(turn: Sequence[Entry], halted: TurnHalted, allowed: Limits) -> StopReason:
    if halted.by_user:
        return "cancelled"
    if halted.failure:
        return "error"
    work = [entry for entry in turn if entry is not halted]
    said = transcript.last(AssistantMessage, work)
    if said and said.stop == "refusal":
        return "refusal"
    if said and said.stop == "length":
        return "length"
    return "limit" if limits.exceeded(work, allowed) else "error"
