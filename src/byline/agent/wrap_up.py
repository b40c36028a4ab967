"""Saying where the work stands when a turn reaches a limit. No I/O.

The last of a turn's steps is the model's own report. At any other limit no more may be spent, so
Byline says what the transcript shows.
"""

from collections.abc import Sequence

from byline.agent import history, transcript
from byline.agent.details import Checklist
from byline.agent.entries import AssistantMessage, Entry, Note, SystemPrompt, ToolFinished
from byline.agent.tools import registry
from byline.core.config import Limits
from byline.core.text import plural

NOTE = Note(
    "The turn has reached its limit on steps, so call no more tools. Give a short summary: what is "
    "done, what you found, what is not done or not checked, and what to do next."
)

_FEWEST_STEPS = 3  # With fewer, a report would take the place of the work.
_LATEST_CALLS = 5


def is_due(entries: Sequence[Entry], limits: Limits) -> bool:
    turn = transcript.turn(entries)
    steps = len(transcript.every(AssistantMessage, turn))
    if limits.steps < _FEWEST_STEPS or steps != limits.steps - 1 or NOTE in turn:
        return False
    # A small model's report cannot be trusted, and a rollout has no reader.
    prompt = transcript.last(SystemPrompt, entries)
    return prompt is not None and prompt.small is False


def has_begun(entries: Sequence[Entry]) -> bool:
    return transcript.last(Note, transcript.turn(entries)) == NOTE


def progress(turn: Sequence[Entry]) -> str:
    """Lines to follow the reason why the turn stopped."""
    asked, done = {}, []
    for entry in turn:
        if type(entry) is AssistantMessage:
            asked = {call.id: call for call in entry.message.calls}
        elif type(entry) is ToolFinished and (call := asked.get(entry.result.call_id)):
            done.append((call, entry.result.is_error))
    if not done:
        return ""
    failed = sum(is_error for _, is_error in done)
    lines = [f"So far: {plural(len(done), 'tool call')}, of which {failed} failed. The latest:"]
    for call, is_error in done[-_LATEST_CALLS:]:
        what = f"- {call.name} {registry.summary(call)}"[:100]
        lines.append(f"{what} (failed)" if is_error else what)
    if (plan := history.plan(turn)) and isinstance(steps := plan.details, Checklist):
        lines += [f"Still to do: {step}" for step in steps.steps[steps.done :]]
    return "".join(f"\n{line}" for line in lines)
