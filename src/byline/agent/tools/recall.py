"""Searching the memory and past conversations."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from byline.agent import transcript
from byline.agent.context import notes
from byline.agent.context.memory import Memory
from byline.agent.entries import AssistantMessage, Compaction, Entry, Sources, decode
from byline.agent.exposure.screening import private_text
from byline.agent.exposure.sources import now_private
from byline.agent.mail_watch import had_read_mail
from byline.agent.search.finding import find
from byline.agent.session import load_entries
from byline.llm.providers.wire import object_in
from byline.sandbox.privacy import PrivacyGuard
from byline.store import Database
from byline.store.sessions.transcripts import StoredEntry, entries_of_type

REMEMBER = "remember"  # The tool that writes a note.

_VIA = "a search of past conversations"
_MOST_HITS = 8


def recall(
    query: str, database: Database, memory: Memory, privacy: PrivacyGuard, session: str | None
) -> tuple[str, Sources]:
    is_barred, is_private = barring(database, privacy), private_test(database, privacy)
    found = find(
        database,
        query,
        4 * _MOST_HITS,
        private=privacy.private,
        notes=[*memory.passages(is_barred)],
        ends={session: _first_in_view(database, session)} if session else {},
    )
    hits = [
        (key, text)
        for key, text in found
        if not is_barred(key if isinstance(key, Path) else key.session) and not is_private(text)
    ][:_MOST_HITS]
    text = "\n\n".join(f"[{_label(key)}] {' '.join(text.split())}" for key, text in hits)
    files = tuple({str(key.resolve()) for key, _ in hits if isinstance(key, Path)})
    quoted = tuple(
        (key.session, key.position + 1) for key, _ in hits if isinstance(key, StoredEntry)
    )
    retells_mail = had_read_mail(database, {session for session, _ in quoted})
    return text or "Nothing was found.", Sources(
        files, quoted=quoted + noted(text, database, memory), via=_VIA, retells_mail=retells_mail
    )


def barring(database: Database, privacy: PrivacyGuard) -> Callable[[Path | str], bool]:
    """Tells whether a file is private, or a session has read one that has since been made so."""
    chosen = [] if privacy.private else privacy.chosen()
    transcripts = cache(partial(load_entries, database))

    @cache
    def is_barred(place: Path | str) -> bool:
        if isinstance(place, Path):
            return not privacy.private and privacy.is_private(place)
        return bool(now_private(place, transcripts, chosen))

    return is_barred


def private_test(database: Database, privacy: PrivacyGuard) -> Callable[[str], bool]:
    """Tells whether some text comes from a private file, by whatever way."""
    if privacy.private:
        return lambda _: False
    known = private_text(database)
    return lambda text: bool(known.source_of(text))


def noted(shown: str, database: Database, memory: Memory) -> tuple[tuple[str, int], ...]:
    """The sessions whose notes are in `shown`, each as far as the last that it wrote."""
    found = {
        session: position
        for session in sorted(memory.writers(shown))
        for position, entry in enumerate(load_entries(database, session))
        if isinstance(entry, AssistantMessage)
        and any(it.name == REMEMBER for it in entry.message.calls)
    }
    return tuple(found.items())


def notes_written(entries: Iterable[Entry]) -> Iterator[str]:
    """By the calls that made them, which also finds those that have since been replaced."""
    for entry in entries:
        for call in entry.message.calls if isinstance(entry, AssistantMessage) else ():
            text = (object_in(call.arguments) or {}).get("text")
            if call.name == REMEMBER and isinstance(text, str) and notes.normalized(text):
                yield notes.escaped(text)


def _first_in_view(database: Database, session: str) -> int:
    """The model needs no reminder of what it is still sent."""
    _, stored = database.query(entries_of_type, session, "compacted")
    compacted = transcript.last(Compaction, [*map(decode, stored)])
    return compacted.kept if compacted else 0


def _label(key: Path | StoredEntry) -> str:
    if isinstance(key, Path):
        return f"memory, {key.name}"
    return f"session {key.session}, {key.time[:10]}"
