"""The last check before anything of a conversation goes to a channel, which is a third party."""

from functools import cache, partial
from pathlib import Path

from byline.agent.entries import ToolFinished, UserMessage
from byline.agent.exposure.file_digests import of_whole
from byline.agent.exposure.private_files import PrivateFiles
from byline.agent.exposure.screening import private_text
from byline.agent.exposure.sources import now_private
from byline.agent.session import load_entries
from byline.core.errors import NotFound
from byline.sandbox.boundary import PathSet
from byline.sandbox.privacy.guard import chosen_everywhere
from byline.server.services import Services
from byline.store.access.marks import list_marks
from byline.store.sessions.records import family_of, find_session


def is_withheld(services: Services, session: str, text: str = "") -> bool:
    """Whether the session is private, holds what has become so, or `text` quotes a private file.

    It uses the store and the disk, as `is_private_file` does.
    """
    database, privacy = services.store.database, services.settings().privacy
    try:
        if find_session(database, session).private:
            return True
    except NotFound:
        return True
    if not (chosen := chosen_everywhere(services.home, database, privacy.paths)):
        return False
    transcripts = cache(partial(load_entries, database))
    if now_private(session, transcripts, chosen):
        return True
    PrivateFiles(database).refresh(privacy.common, afresh=True)
    # What it read or was given may be a copy, under another name, of what is now private.
    entries = (it for member in family_of(database, session) for it in transcripts(member))
    taken = [it for it in entries if isinstance(it, ToolFinished | UserMessage)]
    texts = (it.result.text if isinstance(it, ToolFinished) else it.message.text for it in taken)
    files = list({digest for it in taken for digest in it.sources.contents})
    known = private_text(database)
    return bool(known.source_of("\n".join([text, *texts])) or known.source_of_files(files))


def names_private_file(services: Services, error: str) -> bool:
    """Byline's own refusals say which file was the cause, and a name can tell much."""
    database, privacy = services.store.database, services.settings().privacy
    chosen = chosen_everywhere(services.home, database, privacy.paths)
    return any(str(it) in error for it in (*chosen, *(mark.path for mark in list_marks(database))))


def is_private_file(services: Services, path: Path, data: bytes) -> bool:
    """By its place, or as a copy of one. Call `is_withheld` first, which finds what is private."""
    database = services.store.database
    if not (marks := list_marks(database)):
        return False
    if PathSet([it.path for it in marks])(path):
        return True
    known = private_text(database)
    copied = known.source_of_files(list(of_whole(data)))
    return bool(copied or known.source_of(data.decode(errors="ignore")))
