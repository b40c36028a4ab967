"""What each format's reader yields, and gathering that within limits."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from byline.core.errors import BylineError

DAMAGED = "The file is damaged, or too complex to read."


class ReadingLimit(Exception):
    """A reader has used up its time or its bytes."""


class Deadline:
    """The time that a reader has."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def has_passed(self) -> bool:
        return time.monotonic() > self._end

    def check(self, *_: object) -> None:
        if self.has_passed:
            raise ReadingLimit


class Line(NamedTuple):
    """A line or more of a document."""

    shown: str
    own: str  # The document's own words in it, without Byline's labels.
    scanned_page: int | None = None  # The page that it stands for, if only a picture can show it.


def words(text: str, label: str = "") -> Line:
    return Line(label + text, text)


def note(text: str) -> Line:
    return Line(f"[{text}]", "")


class Extraction(NamedTuple):
    """A document as text."""

    text: str
    own: str  # For digests: with the labels, any two scans would seem to have the same text.
    is_cut: bool
    scanned_pages: tuple[int, ...]


def collect(lines: Iterable[Line], enough: int, deadline: Deadline) -> Extraction:
    found: list[Line] = []
    ending = None
    try:
        for line in lines:
            if enough <= 0:
                raise ReadingLimit
            found.append(line._replace(shown=line.shown[:enough], own=line.own[:enough]))
            if (enough := enough - len(line.shown) - 1) < -1:
                raise ReadingLimit
            deadline.check()
    except BylineError:
        raise
    except ReadingLimit:
        ending = "The rest was not read: the document is too long."
    except Exception:  # Parsers raise errors of any type at a damaged file.
        ending = "The rest was not read: the document is damaged."
    if ending and not any(line.own or line.scanned_page for line in found):
        raise BylineError(DAMAGED)
    if ending or not found:
        found.append(note(ending or "The document has no text."))
    return Extraction(
        _sendable("\n".join(line.shown for line in found)),
        _sendable("\n".join(line.own for line in found if line.own)),
        ending is not None,
        tuple(line.scanned_page for line in found if line.scanned_page),
    )


def _sendable(text: str) -> str:
    """A font can map a glyph to a NUL or to half a surrogate pair."""
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return text.encode(errors="replace").decode()
