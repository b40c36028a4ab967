"""The last check before a request leaves for a third party: has it the text of a private file?"""

import asyncio
import binascii
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from byline.core.conversation import ModelError
from byline.core.digests.pieces import digest
from byline.llm.providers.chunks import Chunk
from byline.llm.providers.wire import Json
from byline.store.access import private_texts
from byline.store.access.private_texts import PrivateText
from byline.store.db.reader import Reader

_MOST_REMEMBERED = 200_000
_WORTH_A_THREAD = 8000  # Characters.
_BASE64 = re.compile(r"(?:data:[^,]{1,100},)?([A-Za-z0-9+/]{64}[A-Za-z0-9+/=]*)")


class PrivateCheck:
    """Looks through the body as it is about to be sent. A text is looked through only once."""

    def __init__(self) -> None:
        self._version: int | None = None
        self._known = PrivateText([])
        self._cleared: set[int] = set()
        self._loading = asyncio.Lock()

    async def check(
        self, body: bytes | Json, lane: str, reader: Reader, chunks: Sequence[Chunk] = ()
    ) -> None:
        """`chunks` are sent too, as parts of the body."""
        if (version := await reader(private_texts.version, reader.driver)) is None:
            return
        async with self._loading:
            if version != self._version:
                stored = await reader(private_texts.stored_digests, reader.driver)
                self._known = await asyncio.to_thread(PrivateText, stored)
                self._version, self._cleared = version, set()
        known, cleared = self._known, self._cleared
        unchecked = [chunk for chunk in chunks if chunk.cleared_at != version]
        encoded = body if isinstance(body, bytes) else msgspec.json.encode(body)
        sent = [msgspec.json.decode(it) for it in (encoded, *(it.data for it in unchecked))]
        new = {text for text in _strings(sent) if hash(text) not in cleared}
        if sum(map(len, new)) > _WORTH_A_THREAD:
            source = await asyncio.to_thread(_source_of, new, known)
        else:
            source = _source_of(new, known)
        if source:
            raise ModelError(
                "forbidden",
                f"Not sent to {lane}: the request holds text of {source}, which is private. Go on "
                "with a first-party model, or start another conversation. If that text is no "
                "secret, see `common` under [privacy] in config.toml.",
            )
        if len(cleared) > _MOST_REMEMBERED:
            cleared.clear()
        cleared.update(map(hash, new))
        for chunk in unchecked:
            chunk.cleared_at = version


def _strings(body: object) -> Iterator[str]:
    waiting = [body]
    while waiting:
        value = waiting.pop()
        if type(value) is str:
            yield value
        elif type(value) is dict:
            waiting += value.values()
        elif type(value) is list:
            waiting += value


def _source_of(texts: set[str], known: PrivateText) -> str | None:
    for text in texts:
        source = None
        if encoded := _BASE64.fullmatch(text):  # An image or a document, or a signature.
            with suppress(binascii.Error):
                source = known.source_of_files([digest(b64decode(encoded[1]))])
        if not source and not (encoded and len(text) > _WORTH_A_THREAD):
            source = known.source_of(text)
        if source:
            return source.encode(errors="replace").decode()
    return None
