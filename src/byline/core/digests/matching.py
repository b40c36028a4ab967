"""Finding which of some files a text's digests come from."""

import struct
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from byline.core.digests.pieces import STRONG

_WEAK_NEEDED = 3
_FILTER_BITS = 22


class FileDigests(NamedTuple):
    """One file's digests, packed, and how many of them a text could have at most."""

    name: str
    packed: bytes
    lines: int


def pack(digests: Collection[int]) -> bytes:
    return struct.pack(f"<{len(digests)}Q", *digests)


def unpack(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 8}Q", packed)


class Matcher:
    """A text matches a file by one strong piece, or by three weak ones or all that it has."""

    def __init__(self, files: Sequence[FileDigests]) -> None:
        import numpy  # Slow to import, so make no matcher of nothing.

        self._numpy, self._files = numpy, [(it.name, it.lines) for it in files]
        digests = numpy.frombuffer(b"".join(it.packed for it in files), "<u8")
        owners = numpy.arange(len(files), dtype="u4").repeat([len(it.packed) // 8 for it in files])
        order = digests.argsort()
        self._digests, self._owners = digests[order] | STRONG, owners[order]
        self._is_strong = (digests[order] & STRONG).astype(bool)
        # Most digests are ruled out by their top bits, far quicker than by a search.
        self._filter = numpy.zeros(2**_FILTER_BITS, bool)
        self._filter[digests >> (64 - _FILTER_BITS)] = True

    def places(self, packed: bytes) -> list[int]:
        """Which of these digests some file has, by their places."""
        digests = self._numpy.frombuffer(packed, "<u8")
        (likely,) = self._filter[digests >> (64 - _FILTER_BITS)].nonzero()
        if not len(likely):
            return []
        nearest = self._digests.take(self._digests.searchsorted(digests[likely]), mode="clip")
        found: list[int] = likely[nearest == digests[likely]].tolist()
        return found

    def match(self, packed: bytes) -> str | None:
        """The name of the file that the text with these digests holds most of, if any."""
        hits = self._numpy.frombuffer(packed, "<u8")[self.places(packed)]
        starts, ends = self._digests.searchsorted(hits), self._digests.searchsorted(hits, "right")
        score: Counter[int] = Counter()
        for start, end in zip(starts, ends, strict=True):
            for place in range(start, end):
                score[int(self._owners[place])] += _WEAK_NEEDED if self._is_strong[place] else 1
        for owner, points in score.most_common():
            name, lines = self._files[owner]
            if points >= min(_WEAK_NEEDED, max(lines, 1)):
                return name
        return None
