"""When a turn has to stop. No I/O."""

import math
from collections.abc import Sequence

import msgspec

from byline.agent import transcript
from byline.agent.entries import AssistantMessage, Entry, Sources, ToolFinished
from byline.core import computer
from byline.core.config import Limits
from byline.core.conversation import ToolCall, ToolResult
from byline.llm.providers.computer.calls import why_invalid
from byline.llm.providers.text_calls import MALFORMED_CALL
from byline.sandbox.process import CommandLimits

_REPEATS_BEFORE_STOPPING = 2
_LONGEST_CIRCLE = 120  # Entries, of which a call makes up to three.
_CUT_OFF = "Not run: your reply reached its length limit in this call. Do it in smaller pieces."
_MALFORMED = (
    "Not run: your tool call was malformed. Write it again, with a tool's name and with its "
    "arguments as one valid JSON object."
)
_REPEAT = (
    "Not run: you have repeated this call and got the same result. Do something else, or answer."
)


def of(entries: Sequence[Entry], limits: Limits) -> Limits:
    """A subagent has only its share."""
    if (share := transcript.subagent_budget(entries)) is None:
        return limits
    return msgspec.structs.replace(limits, cost=share.cost, seconds=math.ceil(share.seconds))


def exceeded(turn: Sequence[Entry], limits: Limits) -> str | None:
    """Why no further model call may be made in this turn."""
    answers = transcript.every(AssistantMessage, turn)
    if len(answers) >= limits.steps:
        return out_of_steps(limits)
    if (cost := transcript.cost(turn)) >= limits.cost:
        return (
            f"Stopped at ${cost:.4g}, having reached the limit of ${limits.cost:g} (limits.cost)."
        )
    if seconds_left(turn, limits) <= 0:
        return out_of_time(limits)
    if [answer.stop for answer in answers[-2:]] == ["length", "length"]:
        return "Stopped, because the model's replies keep reaching its limit on length."
    if sum(repeat for _, repeat in _stale_calls(turn)) >= _REPEATS_BEFORE_STOPPING:
        return "Stopped, because the model keeps repeating the same call."
    return None


def afresh(entries: Sequence[Entry], limits: Limits) -> Limits:
    """For a call between turns, which the last turn's time does not count against."""
    used = math.ceil(transcript.seconds(transcript.turn(entries)))
    return msgspec.structs.replace(limits, seconds=limits.seconds + used)


def out_of_steps(limits: Limits) -> str:
    return f"Stopped at the limit of {limits.steps} steps (limits.steps)."


def out_of_time(limits: Limits) -> str:
    return f"Stopped at the limit of {limits.seconds} seconds (limits.seconds)."


def seconds_left(turn: Sequence[Entry], limits: Limits) -> float:
    return limits.seconds - transcript.seconds(turn)


def shortfall(answer: AssistantMessage) -> str | None:
    """Why this cannot pass for a whole answer."""
    if answer.stop == "refusal":
        return "The model refused, or the provider's filter stopped it."
    if answer.message.calls:
        return None
    if answer.stop == "length":
        return "The answer is incomplete: the model reached its limit on length."
    if answer.stop == "paused":
        return "The provider paused before the answer was complete."
    return None if answer.message.text.strip() else "The model ended without an answer."


def turned_down(call: ToolCall, entries: Sequence[Entry]) -> ToolFinished | None:
    asker = transcript.last(AssistantMessage, entries)
    if asker and asker.stop == "length" and call == asker.message.calls[-1]:
        return ToolFinished(ToolResult(call.id, _CUT_OFF, is_error=True))
    if call.name == computer.TOOL_NAME and (why := why_invalid(call.arguments)):
        result = ToolResult(call.id, f"Not run: invalid input ({why}).", is_error=True)
        return ToolFinished(result, sources=Sources())
    if is_repeat(call, transcript.turn(entries)):
        return ToolFinished(
            ToolResult(call.id, _REPEAT, is_error=True), repeat=True, sources=Sources()
        )
    if call.name == MALFORMED_CALL:
        return ToolFinished(ToolResult(call.id, _MALFORMED, is_error=True), sources=Sources())
    return None


def for_tool(entries: Sequence[Entry], limits: Limits) -> CommandLimits:
    asker = transcript.last(AssistantMessage, entries)
    return CommandLimits(
        seconds=min(limits.command_seconds, seconds_left(transcript.turn(entries), limits)),
        memory_mb=limits.command_memory_mb,
        output=output_limit(asker.context if asker else None, limits),
    )


def output_limit(context: int | None, limits: Limits) -> int:
    """In bytes. One result may take about an eighth of a small model's window."""
    return min(limits.tool_output, max(context // 2, 200)) if context else limits.tool_output


def is_repeat(call: ToolCall, turn: Sequence[Entry]) -> bool:
    return any(key == _key(call) for key, _ in _stale_calls(turn))


def _stale_calls(turn: Sequence[Entry]) -> list[tuple[bytes, bool]]:
    """The latest calls that told the model nothing new, and whether each was turned down.

    Anything new clears the list, so rerunning tests after an edit, or polling something that
    changes, is never a repeat, while going round two calls in a circle is.
    """
    calls: dict[str, ToolCall] = {}
    first: dict[str, ToolCall] = {}  # By result. Most results are new, and then need no key.
    seen: set[tuple[bytes, str]] = set()
    stale: list[tuple[bytes, bool]] = []
    for entry in turn[-_LONGEST_CIRCLE:]:
        if type(entry) is AssistantMessage:
            calls = {call.id: call for call in entry.message.calls}
        elif type(entry) is ToolFinished and (call := calls.get(entry.result.call_id)):
            if entry.waited:
                continue
            if entry.repeat:
                stale.append((_key(call), True))
            elif (text := entry.result.text) not in first:
                first[text] = call
                stale.clear()
            elif ((key := _key(call)), text) in seen or key == _key(first[text]):
                stale.append((key, False))
            else:
                seen.add((key, text))
                stale.clear()
    return stale


def _key(call: ToolCall) -> bytes:
    try:
        arguments = msgspec.json.decode(call.arguments)
    except (ValueError, RecursionError):
        arguments = call.arguments
    return msgspec.json.encode([call.name, arguments], order="sorted")
