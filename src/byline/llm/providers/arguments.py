"""A tool call's arguments, from hosts that repeat them, encode them twice or run two together.

Pieces that join into a JSON object are always taken as they are. Anything else is tried only on
arguments that would otherwise be broken.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from byline.core.conversation import ArgumentsDelta, CallStart, Delta, ModelError
from byline.llm.providers.wire import leading_object, loads, object_in, text

_FIRST_KEY = re.compile(r'\s*\{\s*"')
_SEAM = re.compile(r"\}\s*\{")


def resolve(pieces: Sequence[str]) -> list[str]:
    """The arguments of each call that the pieces hold. Empty if they cannot be repaired."""
    joined = "".join(pieces)
    if object_in(joined) is not None:
        return [joined]
    return _objects(joined) or _objects(_without_snapshots(pieces)) or _objects(_unquoted(joined))


def _objects(written: str) -> list[str]:
    """The different objects that stand one after another in `written`."""
    found: list[str] = []
    while written.strip():
        first = leading_object(written)
        if (value := object_in(first)) is None:
            return []
        written = written[len(first) :]
        if value not in map(object_in, found):
            found.append(first)
    found = [each for each in found if object_in(each)] or found  # Some hosts begin with {}.
    # These may be two calls, or one whose first copy was closed early. `rm -r a` must not be run
    # on the way to `rm -r a/b`, so neither is.
    if any(b.strip().startswith(a.strip().rstrip('"]} ')) for a, b in pairwise(found)):
        return []
    return found


def _without_snapshots(pieces: Sequence[str]) -> str:
    """A piece that begins with all of its call so far takes the place of that."""
    finished = current = ""
    for piece in pieces:
        if piece.startswith(current):
            current = piece
        elif current.endswith("}") and object_in(current) is not None:
            finished, current = finished + current, piece
        else:
            current += piece
    return finished + current


def _unquoted(written: str) -> str:
    try:
        return text(loads(written.encode()))
    except ModelError:
        return ""


class CallFilter(Struct):
    """Passes on a stream's calls for as long as no repair could contradict what has gone.

    After that it passes on nothing, and the rest is taken from the finished reply.
    """

    pieces: dict[int, list[str]] = {}  # All that came, by the call's index.
    passed: list[str] = []  # The arguments that have gone, for each call that has begun.
    renamed: bool = False  # A call's name came in pieces.
    _start: CallStart | None = None  # Waits for its arguments, by when its name is whole.
    _in_doubt: bool = False

    @property
    def holding(self) -> bool:
        return self._in_doubt or self._start is not None

    def feed(self, delta: CallStart | ArgumentsDelta) -> list[Delta]:
        if isinstance(delta, CallStart):
            self.renamed |= delta.index in self.pieces
            self._in_doubt |= self.renamed or self._start is not None or not delta.name
            self._start = delta
            self.pieces.setdefault(delta.index, [])
            return []
        pieces = self.pieces[delta.index]
        pieces.append(delta.text)
        if self._in_doubt:
            return []
        is_first = self._start is not None and self._start.index == delta.index
        before = "".join(pieces[:-1]) if is_first else self.passed[delta.index]
        if _may_repeat(before, delta.text):
            self._in_doubt = True
            return []
        if not is_first:
            self.passed[delta.index] += delta.text
            return [delta]
        if not self._start or not _FIRST_KEY.match(whole := before + delta.text):
            return []  # It may yet be {}, or a string.
        start, self._start = self._start, None
        self.passed.append(whole)
        return [start, ArgumentsDelta(delta.index, whole)]


def _may_repeat(before: str, piece: str) -> bool:
    """Whether `piece` may be a snapshot, or holds the start of a second object."""
    if "{" not in piece:
        return False
    if before and piece.startswith(before):
        return True
    if not _SEAM.search(before.rstrip()[-1:] + piece):
        return False
    return bool(leading_object(before + piece))
