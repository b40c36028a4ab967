"""What a transcript's entries drew on. No I/O."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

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

Transcripts = Callable[[str], Sequence[Entry]]  # Gives any session's entries.

_FEW_FILES = 20


class RequestSources(NamedTuple):
    """What one request drew on."""

    files: list[str]
    opened: list[str]
    uploads: list[str]  # Attachments that came with a name and no path.
    reach: list[str]
    retells: bool  # It had a summary, or text from another session.
    sites: list[str]
    apps: list[str]
    mail: list[str]
    calendars: list[str]


def of_request(entries: Sequence[Entry], summarises: bool) -> RequestSources:
    """For the request that followed `entries`."""
    summaries = [it for it in entries if isinstance(it, Compaction)]
    start = summaries[-1].kept if summaries else 0
    prompts = [] if summarises else [it for it in entries if isinstance(it, SystemPrompt)][-1:]
    said = [it for it in entries[start:] if isinstance(it, UserMessage | ToolFinished)]
    sources = [it.sources for it in prompts] + [it.sources for it in said]
    files = {path for it in sources for path in it.files}
    return RequestSources(
        sorted(files),
        sorted({path for it in sources for path in it.opened} - files),
        sorted({name for it in said if isinstance(it, UserMessage) for name in uploads_in(it)}),
        sorted({folder for it in sources for folder in it.reach}),
        bool(start) or any(it.quoted for it in sources),
        sorted({host for it in sources for host in it.sites}),
        sorted({app for it in sources for app in it.apps}),
        sorted({message.in_words for it in sources for message in it.mail}),
        sorted({calendar for it in sources for calendar in it.calendars}),
    )


def uploads_in(message: UserMessage) -> set[str]:
    return set(message.attached) - set(map(os.path.basename, message.sources.files))


def is_in_reach(path: str, reach: Iterable[str], barred: Iterable[str]) -> bool:
    def nearest(folders: Iterable[str]) -> int:
        return max((len(it) for it in folders if PathSet([it], exact=True)(path)), default=0)

    return nearest(reach) > nearest(barred)


def now_private(
    session: str, transcripts: Transcripts, private: Sequence[os.PathLike[str]]
) -> str | None:
    """A file that went into the session or its subagents, and has since been made private."""
    if not private:
        return None
    paths = [os.fspath(path) for path in private]
    covered, calls = PathSet(paths), {}
    for entry in transcripts(session):
        files: Iterable[str] = ()
        match entry:
            case AssistantMessage():
                calls = {call.id: call for call in entry.message.calls}
            case SystemPrompt() | UserMessage():
                files = entry.sources.files
            case ToolFinished() if call := calls.get(entry.result.call_id):
                files = _used_by(call, entry.sources, paths)
            case SubagentStarted() if found := now_private(entry.session, transcripts, private):
                return found
        if found := next(filter(covered, files), None):
            return found
    return None


def _used_by(call: ToolCall, sources: Sources, private: list[str]) -> Iterator[str]:
    """A program may have said what a file holds in other words, unless it was one of very many."""
    yield from sources.files
    for path in sources.opened:
        if len(sources.opened) <= _FEW_FILES or os.path.basename(path) in call.arguments:
            yield path
    for path in private if sources.reach else ():
        is_named = os.path.basename(path) in call.arguments
        if is_named and is_in_reach(path, sources.reach, sources.barred):
            yield path
