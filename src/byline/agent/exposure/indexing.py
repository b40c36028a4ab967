"""Keeping the index of transcripts up to date."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from byline.agent.entries import (
    AssistantMessage,
    Compaction,
    Entry,
    Note,
    Sources,
    Spoken,
    SystemPrompt,
    ToolFinished,
    UserMessage,
    decode,
)
from byline.agent.exposure.holdings import SOME_ATTACHMENT, VOICE_NOTE
from byline.agent.exposure.sources import uploads_in
from byline.core.conversation import Document, Message, Reasoning, Text, ToolCall
from byline.core.digests import pieces
from byline.core.digests.matching import pack
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.sessions import exposure_index
from byline.store.sessions.exposure_index import (
    Addition,
    Form,
    Quotation,
    SessionOutline,
    SourceRow,
    TextRow,
)
from byline.store.sessions.records import family_of
from byline.store.sessions.transcripts import read_transcript

_SESSIONS_AT_ONCE = 50
_LONGEST_TYPED = 4000  # Characters. So little is worth indexing in full.
DAMAGED = "an entry that is damaged"

_MAIL_PARTS = {
    "headers": " (its headers)",
    "preview": " (its headers and first words)",
    "attachment": " (an attachment)",
}


def catch_up(database: Database, most: int | None = None) -> int:
    """Indexes what has been added to every transcript, or to `most`. Returns how many had any."""
    waiting = list(exposure_index.backlog(database).items())
    _index(database, waiting[:most])
    return len(waiting)


def index_family(database: Database, root: str) -> None:
    _index(database, list(exposure_index.backlog(database, family_of(database, root)).items()))


def _index(database: Database, waiting: list[tuple[str, int]]) -> None:
    for start in range(0, len(waiting), _SESSIONS_AT_ONCE):
        batch = waiting[start : start + _SESSIONS_AT_ONCE]
        additions = [addition(it, _legible(database, it), done) for it, done in batch]
        with database.write("exposure index") as connection:
            exposure_index.add(Driver.within(database, connection), additions)


def addition(session: str, entries: Sequence[Entry | None], start: int) -> Addition:
    """For the entries from `start` on. None stands for one that cannot be read."""
    voice_notes: list[tuple[str, int]] = []
    outline, quotations, texts, digests = SessionOutline([], [], voice_notes), [], [], bytearray()
    sources: dict[str, SourceRow] = {}
    calls: dict[str, ToolCall] = {}
    for position, entry in enumerate(entries):
        if isinstance(entry, AssistantMessage):
            calls = {call.id: call for call in entry.message.calls}
        elif isinstance(entry, SystemPrompt):
            outline.prompts.append(position)
        elif isinstance(entry, Compaction):
            outline.summaries.append((position, entry.kept))
        elif isinstance(entry, UserMessage) and entry.voice_notes:
            voice_notes += ((receipt, position) for receipt in entry.heard_by)
        call = calls.get(entry.result.call_id) if isinstance(entry, ToolFinished) else None
        own, how, form = getattr(entry, "sources", Sources()), _how(entry, call), _form(entry)
        quotations += [Quotation(position, how, form, *it) for it in own.quoted]
        if position < start:
            continue
        # Between two summaries, only the first and the last use of a source matter.
        period = position if form == "prompt" else -len(outline.summaries)
        for row in _source_rows(session, position, entry, call):
            key = f"{pieces.digest(ascii((period, row[:-2])).encode()):x}"
            sources[key] = sources.get(key, row)._replace(last=position)
        if found := _digests(entry) | set(own.contents):
            digests += pack(found)
            texts.append(TextRow(len(digests) // 8, position, how, form))
    return Addition(
        session, start, len(entries), outline, quotations, sources, texts, bytes(digests)
    )


def _legible(database: Database, session: str) -> list[Entry | None]:
    entries: list[Entry | None] = []
    for row in read_transcript(database, session):
        entries.append(None)
        with suppress(ValueError, TypeError):
            entries[-1] = decode(row.entry)
    return entries


def _source_rows(
    session: str, position: int, entry: Entry | None, call: ToolCall | None
) -> Iterator[SourceRow]:
    how = _how(entry, call)
    row = SourceRow(session, "file", "", None, None, "shown", how, _form(entry), position, position)
    if entry is None:  # It could have held anything.
        yield row._replace(kind="folder", path="/", level="possible")
    if not isinstance(entry, SystemPrompt | UserMessage | ToolFinished):
        return
    sources = entry.sources
    for path in sources.files:
        yield row._replace(
            how=_how_file(path, entry, how), path=path, identity=sources.identities.get(path)
        )
    for name in uploads_in(entry) if isinstance(entry, UserMessage) else ():
        yield row._replace(
            kind="upload", path=os.path.basename(name), how=_how_file(name, entry, how)
        )
    for source in () if isinstance(entry, SystemPrompt) else entry.shown:
        yield row._replace(kind="call", path=f"your {source}", how="a video call", form="image")
    for host in sources.sites:
        yield row._replace(kind="site", path=host)
    for app in sources.apps:
        yield row._replace(kind="app", path=app)
    for message in sources.mail:
        part = _MAIL_PARTS.get(message.part, "")
        yield row._replace(kind="mail", path=message.in_words + part)
    for calendar in sources.calendars:
        yield row._replace(kind="calendar", path=calendar)
    row = row._replace(level="possible", form="text")
    for path in sources.opened:
        identity = sources.identities.get(path)
        yield row._replace(path=path, identity=identity, how=f"{how} that opened it")
    for folder in sources.reach:
        barred = [it for it in sources.barred if it.startswith(folder)]
        yield row._replace(
            kind="folder", path=folder, barred=json.dumps(barred) if barred else None
        )


def _how_file(path: str, entry: Entry, how: str) -> str:
    if how != SOME_ATTACHMENT or not isinstance(entry, UserMessage):
        return how
    name = os.path.basename(path)
    if name in entry.voice_notes:
        return VOICE_NOTE
    return "an attachment" if name in entry.attached else how  # A link has another name.


def _how(entry: Entry | None, call: ToolCall | None) -> str:
    match entry:
        case SystemPrompt():
            return "the system prompt"
        case UserMessage() if entry.sources.quoted:
            return "a task that another agent wrote"
        case UserMessage() if entry.voice_notes:
            return VOICE_NOTE if entry.voice_notes == entry.attached else SOME_ATTACHMENT
        case UserMessage():
            return "an attachment" if entry.attached or entry.sources.files else "a message"
        case ToolFinished() if entry.sources.via:
            return entry.sources.via
        case ToolFinished() if call:
            return (
                f"the connector tool {call.name}"
                if entry.sources.reach
                else f"the {call.name} tool"
            )
        case Compaction():
            return "a summary"
    return "a model's own words" if entry else DAMAGED


def _form(entry: Entry | None) -> Form:
    if isinstance(entry, SystemPrompt):
        return "prompt"
    if not (isinstance(entry, ToolFinished) and entry.result.images):
        return "text"
    # A model that cannot see is still sent the text, which may quote a file too.
    return "image" if entry.sources.contents and len(entry.sources.files) == 1 else "text"


def _digests(entry: Entry | None) -> set[int]:
    match entry:
        case SystemPrompt():
            texts = [entry.system]
        case UserMessage() | AssistantMessage():
            texts = list(_texts(entry.message))
        case ToolFinished():
            texts = [entry.result.text]
        case Compaction():
            texts = [entry.summary]
        case Note():
            texts = [entry.text]
        case Spoken(heard=str(heard)):
            texts = [heard]
        case _:
            texts = []
    is_typed = isinstance(entry, UserMessage)
    return {
        it
        for text in texts
        for it in pieces.of_text(text, is_typed and len(text) <= _LONGEST_TYPED)
    }


def _texts(message: Message) -> Iterator[str]:
    for part in message.parts:
        if isinstance(part, Text | Reasoning):
            yield part.text
        elif isinstance(part, ToolCall):
            yield part.arguments
        elif isinstance(part, Document) and part.wording:
            yield part.wording
