"""From what the user sent to an entry of the transcript."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import Connection

from byline.agent.context.attachments import attach
from byline.agent.entries import UserMessage
from byline.agent.exposure.file_digests import of_whole
from byline.agent.exposure.screening import private_text
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import from_files
from byline.core.conversation import Content, Message, Text
from byline.core.conversation.approval import Origin
from byline.core.errors import BylineError, UsageError, describe
from byline.core.skipped_folders import SKIPPED_BY_SEARCH
from byline.core.speech import SpeechClient
from byline.sandbox.boundary import Boundary
from byline.sandbox.files import read_file
from byline.sandbox.privacy import tree
from byline.server.schemas import Attachment, NewMessage
from byline.server.sessions.spoken import SpokenMessage, with_speech
from byline.server.sessions.voice_notes import is_voice_note, transcribe
from byline.store.access.private_texts import PrivateText
from byline.store.sessions.transcripts import Also

_LONGEST_TEXT = 400_000  # Bytes of one attachment.
_MOST_SEARCHED = 10_000
_GO_PRIVATE = "Use --private, or type /private."
_PRIVATE_COMMAND = re.compile(r"(?im)\A\s*/private([:,;!]+|\.*(?=\s|\Z))|^[ \t]*/private[ \t\r]*$")


class QueuedMessage(NewMessage, frozen=True):
    """One from a queue in the store. `also` takes it out, in the transaction that stores it."""

    also: Also | None = None


def dequeue(message: NewMessage, connection: Connection) -> None:
    if isinstance(message, QueuedMessage) and message.also:
        message.also(connection)


async def compose(
    message: NewMessage,
    runtime: SessionRuntime,
    speech: SpeechClient,
    origin: Origin | None,
    steers: bool = False,
) -> UserMessage:
    if not (message.text or "").strip():
        raise UsageError("Say what to do.")
    if steers:  # A new turn has just done so.
        await asyncio.to_thread(runtime.refresh_private_files)
    parts: list[Content] = [Text(message.text or "")]
    private = PrivateText([])
    if not runtime.private:
        # The proxy would hold it too, but then this conversation could never go on.
        private = await runtime.store.read(private_text)
        await asyncio.to_thread(_refuse_if_private, private, parts, ())
        if message.attachments:
            private = await runtime.store.read(private_text, written_too=True)
    files = []
    for attachment in message.attachments:  # All are checked before any goes to a transcriber.
        with _attaching(attachment):
            name, data, path = await _read(attachment, runtime)
            attached = None
            if not is_voice_note(name, data):
                attached = await asyncio.to_thread(attach, name, data, budget=_LONGEST_TEXT)
            known = attached.parts if attached else ()
            await asyncio.to_thread(_refuse_if_private, private, known, of_whole(data))
        files.append((attachment, name, data, path, attached))
    paths, names, cut, notes = [], [], [], []
    contents: list[int] = []
    heard_by: list[str] = []
    for attachment, name, data, path, attached in files:
        if attached is None:
            with _attaching(attachment):
                attached, receipts = await transcribe(name, data, _LONGEST_TEXT, speech, runtime)
                await asyncio.to_thread(_refuse_if_private, private, attached.parts, ())
            notes.append(name)
            heard_by += receipts
        parts += attached.parts
        if attached.is_cut:
            cut.append(name)
            runtime.warn(f"{name} is too long to attach whole. The model gets only its start.")
        names.append(name)
        contents += of_whole(data)
        if path := path or await asyncio.to_thread(_original, name, data, runtime.privacy.boundary):
            paths.append(path)
    sources = replace(from_files(*paths), contents=tuple(contents))
    said = Message("user", tuple(parts))
    entry = UserMessage(
        said,
        sources,
        steers,
        tuple(names),
        origin,
        cut=tuple(cut),
        heard_by=tuple(heard_by),
        voice_notes=tuple(notes),
    )
    return await with_speech(entry, message, runtime) if type(message) is SpokenMessage else entry


def split_private_command(text: str | None) -> str | None:
    """If a line of it is `/private`, as tools' results tell users to type: the rest."""
    rest, count = _PRIVATE_COMMAND.subn("", text or "", count=1)
    return rest.strip() if count else None


@contextmanager
def _attaching(attachment: Attachment) -> Iterator[None]:
    try:
        yield
    except (BylineError, OSError) as error:
        which = attachment.path or attachment.name
        raise UsageError(f"Cannot attach {which}: {describe(error)}") from None


def _refuse_if_private(
    private: PrivateText, parts: Iterable[Content], whole: Sequence[int]
) -> None:
    texts = (it.text if isinstance(it, Text) else getattr(it, "wording", None) for it in parts)
    source = private.source_of_files(list(whole)) or private.source_of(
        "\n".join(filter(None, texts))
    )
    if source:
        raise UsageError(f"It holds text of {source}, which is private. {_GO_PRIVATE}")


def _original(name: str, data: bytes, boundary: Boundary) -> Path | None:
    """The workspace's file that was uploaded, if it is soon found. A browser gives no path."""

    def skip(path: str) -> bool:
        return boundary.hides(path) or os.path.basename(path) in SKIPPED_BY_SEARCH

    for entry in islice(tree.walk(boundary.workspace, skip), _MOST_SEARCHED):
        with suppress(BylineError, OSError):
            if entry.name == name and read_file(boundary.workspace, Path(entry.path)) == data:
                return Path(entry.path)
    return None


async def _read(attachment: Attachment, runtime: SessionRuntime) -> tuple[str, bytes, Path | None]:
    if attachment.path is None and attachment.data is None:
        raise UsageError("It needs a path, or else data.")
    if (named := attachment.source if attachment.path is None else attachment.path) is None:
        return attachment.name, attachment.data or b"", None
    if "\0" in named:
        raise UsageError("A path cannot hold a NUL character.")
    path = Path(os.path.realpath(runtime.workspace / named))
    if runtime.privacy.boundary.hides(path):
        raise UsageError("It is among Byline's own files, which hold keys.")
    async with AsyncExitStack() as stack:
        if not runtime.private:  # A private command may be writing it just now.
            stack.push_async_callback((await runtime.privacy.claim(path)).release)
        if await asyncio.to_thread(runtime.is_withheld, path):
            raise UsageError(f"It is private. {_GO_PRIVATE}")
        if attachment.path is None:
            return attachment.name, attachment.data or b"", path
        try:
            data = await asyncio.to_thread(read_file, path.parent, path)
        except OSError as error:
            raise UsageError(f"{error.strerror}.") from None
    return Path(named).name, data, path
