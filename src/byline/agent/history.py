"""From a transcript to the request that a model is sent. No I/O."""

from collections.abc import Sequence

import msgspec

from byline.agent import modes, screenshots, speech_notes, transcript
from byline.agent.details import Checklist
from byline.agent.entries import (
    ApprovalDecided,
    ApprovalRequested,
    AssistantMessage,
    Compaction,
    Entry,
    ModeChoice,
    Note,
    RetryScheduled,
    Spoken,
    SubagentStarted,
    SystemPrompt,
    ToolFinished,
    ToolStarted,
    ToolTried,
    TurnHalted,
    TurnResumed,
    UserMessage,
)
from byline.agent.projections import Transcript
from byline.core.conversation import Message, Part, Request, Text, ToolResult
from byline.llm.routing.reasoning import is_reasoning, without_reasoning
from byline.llm.routing.size import estimate

_ABANDONED = "[That request was stopped. Go on with it only if the next message asks you to.]"
_REFUSED = "It cannot be shown: the provider refused the request that held it."
_SUMMARY = "[The conversation so far was too long to keep. This is a summary of it.]\n\n{}"
_REQUEST = "[The request that you are working on, in the user's own words:]\n\n{}"
_PLAN = "[Your plan:]\n\n{}"
_UNSIGNED = "left out reasoning that was signed over an earlier prompt or history"
_OLD_SCREENSHOTS = "left out older screenshots"
_LEFT_OUT = "left out a message that was too long for the model"
_TOO_LONG = Message("user", (Text("[A message was left out here, because it was too long.]"),))
_LONG_TOKENS = 4000  # A shorter message is not what fills a model's context.


# No model is shown these, and they change nothing that it is shown.
_SILENT = (
    ToolStarted,
    ToolTried,
    SubagentStarted,
    ApprovalRequested,
    ApprovalDecided,
    RetryScheduled,
)


class _LastRequest:
    """The request that was last made, and the messages that replies and results have added."""

    def __init__(self) -> None:
        self.made: tuple[Request, tuple[str, ...]] | None = None
        self.added: list[Message] = []
        self.screenshots_since = 0

    def add(self, position: int, entry: Entry) -> None:
        if self.made is None or type(entry) in _SILENT:
            return
        if type(entry) is AssistantMessage or type(entry) is ToolFinished:
            self.added += messages([entry])
        else:  # It may change earlier messages, or depend on them.
            self.made = None


def request(entries: Sequence[Entry]) -> tuple[Request, tuple[str, ...]]:
    """With the changes that its receipt should name."""
    if not isinstance(entries, Transcript):
        return placed(entries)[:2]
    last, since = entries.project(_LastRequest), screenshots.dropped(entries).since
    if last.made and last.screenshots_since == since:
        made, changes = last.made
        made = msgspec.structs.replace(made, messages=made.messages + tuple(last.added))
    else:
        made, changes, _ = placed(entries)
    last.made, last.added, last.screenshots_since = (made, changes), [], since
    return made, changes


def placed(entries: Sequence[Entry]) -> tuple[Request, tuple[str, ...], list[int]]:
    """Also with the position of the entry that each message comes from."""
    begun = transcript.last(SystemPrompt, entries)
    assert begun is not None
    compacted = transcript.last(Compaction, entries)
    kept = compacted.kept if compacted else 0
    opening = [_summary(compacted, entries)] if compacted else []
    changes = ["sent a summary in place of the earlier conversation"] if compacted else []

    window, old = list(entries[kept:]), screenshots.dropped(entries)
    unsent = 0
    for place in old.positions:
        if place >= kept and isinstance(pictured := entries[place], ToolFinished | UserMessage):
            unsent += screenshots.count(pictured)
            window[place - kept] = screenshots.without_screenshots(pictured)
    if unsent:
        changes.append(f"{_OLD_SCREENSHOTS} ({unsent})")

    # A signature can cover all that came before it, so none outlives a change to any of that.
    rewritten = max(
        n for n, entry in enumerate(entries) if type(entry) in (SystemPrompt, Compaction)
    )
    dropped = 0
    for place, entry in enumerate(window[: max(rewritten - kept, old.since - kept, 0)]):
        if isinstance(entry, AssistantMessage):
            dropped += sum(map(is_reasoning, entry.message.parts))
            window[place] = msgspec.structs.replace(entry, message=without_reasoning(entry.message))
    if dropped:
        changes.append(f"{_UNSIGNED} ({dropped})")
    said, places = _messages(window, kept, speech_notes.is_speaking(entries[:kept]))
    if left_out := sum(message is _TOO_LONG for message in said):
        changes.append(f"{_LEFT_OUT} ({left_out})")
    if cut := sum(len(entry.cut) for entry in window if type(entry) is UserMessage):
        changes.append(f"sent only a part of an attachment ({cut})")
    made = Request(
        (*opening, *said), begun.system, begun.tools, begun.max_output, sampling=begun.sampling
    )
    return made, tuple(changes), [entries.index(compacted), *places] if compacted else places


def messages(entries: Sequence[Entry]) -> tuple[Message, ...]:
    return tuple(_messages(entries, 0)[0])


def _messages(
    entries: Sequence[Entry], start: int, is_speaking: bool = False
) -> tuple[list[Message], list[int]]:
    found: list[Message] = []
    places: list[int] = []
    accepted = 0  # How many of them a model has answered.
    is_open = False  # The model owes an answer.
    left_out: dict[int, Message] = {}  # This turn's messages that were too long, by their index.
    for place, entry in enumerate(entries, start):
        match entry:
            case ToolFinished():
                found.append(Message("user", (entry.result,)))
                is_open = True
            case AssistantMessage():
                found.append(entry.message)
                accepted, is_open = len(found), False
            case ToolStarted():
                continue  # A third of all entries, which need not be tried against the rest.
            case UserMessage():
                if is_open and not entry.steers:
                    # Or a request that the user stopped would read as part of this one.
                    found.append(_said(_ABANDONED))
                if not entry.steers:
                    left_out = {}
                if is_speaking != (entry.origin == "voice"):
                    is_speaking = not is_speaking
                    found.append(
                        _said(speech_notes.SPEAKING if is_speaking else speech_notes.TYPING)
                    )
                found.append(entry.message)
                is_open = True
            case Spoken(heard=str(heard)):
                found.append(_said(speech_notes.interrupted(heard)))
            case Note():
                found.append(_said(f"[{entry.text}]"))
            case ModeChoice():
                found.append(_said(f"[{modes.NOTES[entry.mode]}]"))
            case TurnHalted(failure="bad_request"):
                # If a new file was the cause, sending it again would end the session for good.
                found[accepted:] = map(_without_files, found[accepted:])
            case TurnHalted(failure="context_overflow"):
                # No summary has helped, so with these every later turn would fail too.
                for index in range(accepted, len(found)):
                    if _is_long_request(found[index]):
                        left_out[index], found[index] = found[index], _TOO_LONG
            case TurnResumed():
                # The user may have chosen a model that can hold them.
                while left_out:
                    index, message = left_out.popitem()
                    found[index] = message
        places += [place] * (len(found) - len(places))
    return found, places


def plan(entries: Sequence[Entry]) -> ToolFinished | None:
    """The latest result that showed a checklist."""
    for entry in reversed(entries):
        if type(entry) is ToolFinished and type(entry.details) is Checklist:
            return entry
    return None


def abridged(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[... cut ...]\n{text[len(text) - most // 2 :]}"


def _summary(compacted: Compaction, entries: Sequence[Entry]) -> Message:
    before = entries[: entries.index(compacted)]  # So that it reads the same on every later call.
    position = transcript.request_position(before)
    parts = [_SUMMARY.format(compacted.summary)]
    if (mode := modes.recorded(before[: compacted.kept])) != "auto":
        parts.append(f"[{modes.NOTES[mode]}]")
    if speech_notes.is_speaking(before[: compacted.kept]):
        parts.append(speech_notes.SPEAKING)
    if steps := plan(before[: compacted.kept]):
        parts.append(_PLAN.format(steps.result.text))
    said = [it.message.text for it in before[position : compacted.kept] if type(it) is UserMessage]
    if said and compacted.quoted:
        parts.append(_REQUEST.format(abridged("\n\n".join(said), compacted.quoted)))
    return _said("\n\n".join(parts))


def _said(text: str) -> Message:
    return Message("user", (Text(text),))


def _is_long_request(message: Message) -> bool:
    return not message.results and estimate(Request((message,))) > _LONG_TOKENS


def _without_files(message: Message) -> Message:
    return Message(message.role, tuple(map(_without_file, message.parts)))


def _without_file(part: Part) -> Part:
    if isinstance(part, Text):
        return part
    if not isinstance(part, ToolResult):
        return Text(getattr(part, "wording", None) or _REFUSED)
    if part.images:
        return ToolResult(part.call_id, f"{part.text} {_REFUSED}", is_error=True)
    return part
