"""A file of JSON, JSON Lines or server-sent events, as numbered records."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, tee
from typing import Any, TypeVar

import msgspec

from byline.audit.notes import EMPTY, NOT_A_LOG, ODD_RECORD, Notes
from byline.audit.sources import MOST_IN_MEMORY, Source, Unreadable
from byline.core.conversation import ModelError
from byline.llm.providers.wire import Json, loads

T = TypeVar("T")
Raw = tuple[int, bytes]

_SAMPLED = 50
_REREAD = 2000  # Lines.
_EVENTS = re.compile(rb"(?:\A|[\r\n])data: ?\{")
# A list, or an object whose second line goes on with it.
_DOCUMENT = re.compile(rb'\s*+(\[\s*[{\[]|\{.*\n(\s*["\]}]|[ \t]+\S))')
_LINE = re.compile(rb'(?m)^[ \t]*\{[ \t]*"')
_WRAPPED = re.compile(
    rb'\W{0,3}(//|```).*\n\s*[{\[](?s:.*)"(role|messages|steps|requests|entries)":'
)
_BETWEEN = re.compile(r"[\s\[\],]*")
_LOG_NAME = re.compile(r"\.(jsonl|ndjson|har|sse)(\.\w{1,8}){0,2}$", re.IGNORECASE)
_NOT_LOGS = re.compile(r"(^|/)\._[^/]*$|\.(lock|sha\d*|md5|sig|asc)$")  # ._NAME is macOS's.
_NAME = re.compile(r"[\w.$-]{1,40}", re.ASCII)


class Log:
    """A log file, read as records with their line numbers."""

    def __init__(self, source: Source, notes: Notes) -> None:
        self.name, self.notes = source.name, notes
        self._document = b""
        self._cursor = (0, 1)  # An offset in the document, and its line.
        self.has_log_name = bool(_LOG_NAME.search(self.name)) and not _NOT_LOGS.search(self.name)
        head, lines = _lines(source)
        self.is_events = not head.lstrip().startswith((b"{", b"[")) and bool(_EVENTS.search(head))
        if self.is_events:
            raw = event_data(self._numbered(lines))
        elif _DOCUMENT.match(head) and not _is_whole(head.lstrip().partition(b"\n")[0]):
            raw = self._values(lines)
        elif _LINE.search(head):
            raw = self._numbered(lines)
        elif _WRAPPED.match(head):
            raise Unreadable("it has a comment or a code fence before its JSON; remove that")
        elif self.has_log_name and head.strip():
            raise Unreadable("it is named as a log, but is not JSON or any known compression")
        else:
            raise Unreadable(NOT_A_LOG if head.strip() else EMPTY)
        self._raw = raw
        self._sampled: list[Raw] = []
        self._spare: Iterator[Raw] | None = None

    def sample(self) -> Iterator[Json]:
        """The first few records, to tell the format by. They are read again afterwards."""
        size = 0
        for each in islice((each for each in self._raw if each[1].strip()), _SAMPLED):
            self._sampled.append(each)
            if isinstance(value := _loosely(each[1]), dict):
                yield value
            if (size := size + len(each[1])) > 2**20:
                return

    def records(self, shape: type[T]) -> Iterator[tuple[int, T]]:
        """A `shape` that names few fields is much the faster, since the rest is passed over."""
        decode = msgspec.json.Decoder(shape).decode
        raw, self._spare = tee(chain(self._sampled, self._raw))
        for line, data in raw:
            if line > _REREAD:
                self._spare = None
            try:
                record: T | None = decode(data)
            except (ValueError, RecursionError):
                record = self._second_try(line, data, shape)
            if record is not None:
                yield line, record

    def rewind(self) -> bool:
        """For another reader to try, unless too much has been read to keep."""
        if self._spare is None:
            return False
        self._sampled, self._raw, self._cursor = [], self._spare, (0, 1)
        return True

    def settle(self) -> None:
        self._spare = None

    def objects(self) -> Iterator[tuple[int, Json]]:
        return self.records(dict)

    def line_of(self, written: Any, otherwise: int) -> int:
        """Where a string next stands, in a document that is one record of many lines."""
        if not self._document or not isinstance(written, str):
            return otherwise
        start, line = self._cursor
        found = self._document.find(msgspec.json.encode(written), start, start + 2**24)
        if found >= 0:
            self._cursor = found + 1, line + self._document.count(b"\n", start, found)
        return max(self._cursor[1], otherwise)

    def skip(self, what: str, line: int) -> None:
        self.notes.skip(self.name, what, line)

    def skip_unknown(self, kind: Any, line: int) -> None:
        named = f" ({kind})" if isinstance(kind, str) and _NAME.fullmatch(kind) else ""
        self.skip(f"a record of an unknown type{named}", line)

    def _second_try(self, line: int, data: bytes, shape: type[T]) -> T | None:
        if not data.strip():
            return None
        if (value := _loosely(data)) is None:
            self.skip("a line that is torn, or is not JSON", line)
            return None
        try:
            return msgspec.json.decode(msgspec.json.encode(value), type=shape)
        except (ValueError, RecursionError):
            self.skip(ODD_RECORD, line)
            return None

    def _numbered(self, lines: Iterator[bytes]) -> Iterator[Raw]:
        for number, line in enumerate(lines, 1):
            if len(line) < MOST_IN_MEMORY:
                yield number, line
                continue
            self.skip(f"a line of over {MOST_IN_MEMORY >> 20} MB", number)
            while line and not line.endswith(b"\n"):
                line = next(lines, b"")

    def _values(self, lines: Iterator[bytes]) -> Iterator[Raw]:
        """One object, or those of a list, or several in a row as `jq` prints them."""
        gathered = io.BytesIO()
        for line in lines:
            if gathered.write(line) and gathered.tell() >= MOST_IN_MEMORY:
                raise Unreadable(f"it is one document of over {MOST_IN_MEMORY >> 20} MB")
        self._document = data = gathered.getvalue()
        if _is_whole(data):
            yield 1, data
            return
        text, end, number, counted = data.decode(errors="replace"), 0, 1, 0
        while (start := _end_of_gap(text, end)) < len(text):
            number, counted = number + text.count("\n", counted, start), start
            try:
                _, end = json.JSONDecoder(strict=False).raw_decode(text, start)
            except (ValueError, RecursionError):
                if not end:
                    raise Unreadable("it is torn, or is not valid JSON") from None
                return self.skip("the rest of it, which is torn or is not JSON", number)
            yield number, text[start:end].encode()


def event_data(lines: Iterator[Raw]) -> Iterator[Raw]:
    for number, line in lines:
        if line.startswith(b"data:") and (data := line[5:].strip()) != b"[DONE]":
            yield number, data


def _lines(source: Source) -> tuple[bytes, Iterator[bytes]]:
    """The start of the file and its lines, in UTF-8."""
    head = source.head
    encoding = json.detect_encoding(head)
    if encoding == "utf-8" and (b"\n" in head or b"\r" not in head):
        return head, iter(partial(source.stream.readline, MOST_IN_MEMORY), b"")
    text = io.TextIOWrapper(source.stream, encoding, errors="replace")
    lines = map(str.encode, iter(partial(text.readline, MOST_IN_MEMORY), ""))
    return re.sub("\r\n?", "\n", head.decode(encoding, "replace")).encode(), lines


def _is_whole(data: bytes) -> bool:
    try:
        msgspec.json.decode(data, type=_Nothing)
    except (ValueError, RecursionError):
        return False
    return True


def _end_of_gap(text: str, start: int) -> int:
    gap = _BETWEEN.match(text, start)
    return gap.end() if gap else start


def _loosely(data: bytes) -> Any:
    with suppress(ModelError):
        return loads(data)
    with suppress(ValueError, RecursionError, ModelError):  # Python writes NaN and Infinity.
        value = json.loads(data.decode(errors="replace"), parse_constant=lambda _: None)
        return loads(json.dumps(value).encode())
    return None


class _Nothing(msgspec.Struct):
    pass
