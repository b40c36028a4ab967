"""Finding which of some files a text's digests come from."""

import struct
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from byline.core.digests.pieces import CODE, POINTS, STRONG

_FILTER_BITS = 22
_SHORT_TEXT, _LEAST_OF_CODE = 300, 0.125  # Digests, and points.


class FileDigests(NamedTuple):
    """One file's digests, packed, and the points that a text must reach to match it."""

    name: str
    packed: bytes
    needed: int


def pack(digests: Collection[int]) -> bytes:
    return struct.pack(f"<{len(digests)}Q", *digests)


def unpack(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 8}Q", packed)


class Matcher:
    """A text matches a file when the pieces that they share are worth enough points."""

    def __init__(self, files: Sequence[FileDigests], common: bytes = b"") -> None:
        """The digests in `common` count for nothing."""
        import numpy  # Slow to import, so make no matcher of nothing.

        self._numpy, self._files = numpy, [(it.name, it.needed) for it in files]
        digests = numpy.frombuffer(b"".join(it.packed for it in files), "<u8")
        owners = numpy.arange(len(files), dtype="u4").repeat([len(it.packed) // 8 for it in files])
        order = digests.argsort()
        self._digests, self._owners = digests[order] | STRONG, owners[order]
        self._points = numpy.array(POINTS, "u1")[digests[order] & STRONG]
        self._points[numpy.isin(self._digests, numpy.frombuffer(common, "<u8") | STRONG)] = 0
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
        # Two long programs share some lines by chance, so in a long text each counts for less.
        of_code = min(max(_SHORT_TEXT / max(len(packed) // 8, 1), _LEAST_OF_CODE), 1)
        score: dict[int, float] = defaultdict(float)
        for start, end in zip(starts, ends, strict=True):
            for place in range(start, end):
                points = int(self._points[place])
                score[int(self._owners[place])] += of_code if points == POINTS[CODE] else points
        for owner in sorted(score, key=score.__getitem__, reverse=True):
            name, needed = self._files[owner]
            if score[owner] >= needed:
                return name
        return None
