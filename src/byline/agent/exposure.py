"""How much of a file a request held, worked out from transcripts. No I/O."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from byline.agent.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    Sources,
    SubagentStarted,
    SystemPrompt,
    ToolFinished,
    UserMessage,
)
from byline.core.conversation import ToolCall
from byline.sandbox.boundary import PathSet

Level = Literal["shown", "retold", "possible"]  # The surest first.
_LEVELS: tuple[Level, ...] = ("shown", "retold", "possible")


class TranscriptSource(Protocol):
    """Gives any session's entries."""

    def entries(self, session: str) -> Sequence[Entry]: ...


class Exposure(NamedTuple):
    """How surely, and by what way, a file reached a model."""

    level: Level
    how: str
    is_image: bool = False

    @property
    def rank(self) -> tuple[int, bool]:
        return _LEVELS.index(self.level), self.is_image


class ExposureTracer:
    """Follows one file, or all that is in one folder, through every session."""

    def __init__(self, path: str, transcripts: TranscriptSource) -> None:
        self._path, self._transcripts = path, transcripts
        self._is_target = PathSet([path], exact=True)
        self._found: dict[str, dict[int, Exposure]] = {}
        self._turning_points: dict[str, list[tuple[int, Entry]]] = {}

    def of_call(self, session: str, position: int, summarises: bool) -> Exposure | None:
        """For the request that was made when the transcript had `position` entries."""
        if not (found := self._in(session)):
            return None
        entries = self._transcripts.entries(session)
        if session not in self._turning_points:
            self._turning_points[session] = _turning_points(entries)
        begun, start = _window(self._turning_points[session], position)
        end = position
        made = entries[position] if position < len(entries) else None
        if summarises and isinstance(made, Compaction):
            end = made.kept
        held = []
        for place, exposure in found.items():
            if isinstance(entries[place], SystemPrompt):
                if place == begun and not summarises:
                    held.append(exposure)
            elif place < start:
                held.append(_retold(exposure, "a summary"))
            elif place < end:
                held.append(exposure)
        return min(held, key=lambda it: it.rank, default=None)

    def _in(self, session: str) -> dict[int, Exposure]:
        if session not in self._found:
            # Sessions quote one another, but only ever what is earlier.
            self._found[session] = found = {}
            calls: dict[str, ToolCall] = {}
            for place, entry in enumerate(self._transcripts.entries(session)):
                if isinstance(entry, AssistantMessage):
                    calls = {call.id: call for call in entry.message.calls}
                elif exposure := self._of_entry(entry, calls):
                    found[place] = exposure
        return self._found[session]

    def _of_entry(self, entry: Entry, calls: dict[str, ToolCall]) -> Exposure | None:
        match entry:
            case SystemPrompt():
                return self._of(entry.sources, "the system prompt")
            case UserMessage() if entry.sources.quoted:
                return self._of(entry.sources, "a task that another agent wrote")
            case UserMessage():
                return self._of(entry.sources, "an attachment")
            case ToolFinished() if call := calls.get(entry.result.call_id):
                found = self._of(entry.sources, _how(call, entry.sources, self._path))
                return found and found._replace(is_image=bool(entry.result.images))
        return None

    def _of(self, sources: Sources, how: str) -> Exposure | None:
        if any(map(self._is_target, sources.files)):
            return Exposure("shown", how)
        found = [
            _retold(exposure, how)
            for session, position in sources.quoted
            for place, exposure in self._in(session).items()
            if place < position
        ]
        overlaps = PathSet(sources.reach, exact=True)(self._path) or any(
            map(self._is_target, sources.reach)
        )
        if overlaps and not PathSet(sources.barred, exact=True)(self._path):
            found.append(Exposure("possible", how))
        return min(found, key=lambda it: it.rank, default=None)


class RequestSources(NamedTuple):
    """What one request drew on."""

    files: list[str]
    uploads: list[str]  # Attachments that came with a name and no path.
    reach: list[str]
    retells: bool  # It had a summary, or text from another session.


def held(entries: Sequence[Entry], summarises: bool) -> RequestSources:
    """For the request that followed `entries`."""
    begun, start = _window(_turning_points(entries), len(entries))
    opening = [
        it for it in entries[begun : begun + 1] if isinstance(it, SystemPrompt) and not summarises
    ]
    sent = [*opening, *(it for it in entries[start:] if isinstance(it, UserMessage | ToolFinished))]
    sources = [it.sources for it in sent]
    files = sorted({path for it in sources for path in it.files})
    attached = {name for it in sent if isinstance(it, UserMessage) for name in it.attached}
    return RequestSources(
        files,
        sorted(attached - {os.path.basename(path) for path in files}),
        sorted({folder for it in sources for folder in it.reach}),
        bool(start) or any(it.quoted for it in sources),
    )


def now_private(
    session: str,
    transcripts: TranscriptSource,
    private: Sequence[os.PathLike[str]],
    by_name: bool = False,
) -> str | None:
    """A file whose text is in the session, and that has since been made private.

    `by_name` also counts one that a command named while it could read it.
    """
    if not private:
        return None
    covered, calls = PathSet(map(os.fspath, private)), {}
    for entry in transcripts.entries(session):
        files: tuple[str, ...] = ()
        match entry:
            case AssistantMessage():
                calls = {call.id: call for call in entry.message.calls}
            case SystemPrompt() | UserMessage():
                files = entry.sources.files
            case ToolFinished() if (
                call := calls.get(entry.result.call_id)
            ) and not entry.sources.authored:
                sources = entry.sources
                files = sources.files + (_named(call, sources, private) if by_name else ())
            case SubagentStarted() if found := now_private(
                entry.session, transcripts, private, by_name
            ):
                return found
        if found := next(filter(covered, files), None):
            return found
    return None


def _named(call: ToolCall, sources: Sources, paths: Sequence[os.PathLike[str]]) -> tuple[str, ...]:
    reached, barred = PathSet(sources.reach), PathSet(sources.barred)
    named = (it for it in map(os.fspath, paths) if os.path.basename(it) in call.arguments)
    return tuple(it for it in named if reached(it) and not barred(it))


def _how(call: ToolCall, sources: Sources, path: str) -> str:
    if not sources.via:
        return f"the connector tool {call.name}" if sources.reach else f"the {call.name} tool"
    if sources.reach and os.path.basename(path) in call.arguments:
        return f"{sources.via} that names it"
    return sources.via


def _retold(exposure: Exposure, how: str) -> Exposure:
    if exposure.level == "possible":
        return Exposure("possible", f"{how}, after {exposure.how.rpartition(', after ')[2]}")
    return Exposure("retold", how)


def _turning_points(entries: Sequence[Entry]) -> list[tuple[int, Entry]]:
    return [
        (place, it) for place, it in enumerate(entries) if isinstance(it, SystemPrompt | Compaction)
    ]


def _window(turning_points: list[tuple[int, Entry]], position: int) -> tuple[int, int]:
    """For a request at `position`, where its prompt stands, and its first entry that is whole."""
    begun = start = 0
    for place, entry in turning_points:
        if place < position:
            begun, start = (begun, entry.kept) if isinstance(entry, Compaction) else (place, start)
    return begun, start
