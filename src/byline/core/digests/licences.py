"""Leaving out the text of well-known licences, which many unrelated files share.

licences.bin holds digests of their runs, and `scripts/licence-digests` makes it.
"""

import re
from functools import cache
from importlib.resources import files

from byline.core.digests import pieces
from byline.core.digests.matching import unpack

_MENTION = re.compile(r"licen[cs]e|warrant|permission|redistribut")


def without_licences(lines: list[str]) -> list[str]:
    if not any(map(_MENTION.search, lines)):
        return lines
    words, known = [pieces.words_of(line) for line in lines], _known()
    covered = bytearray(sum(len(word) for line in words for word in line))
    for start, digest in pieces.runs([word for line in words for word in line], every_run=True):
        if digest in known:
            covered[start : start + pieces.RUN] = b"\1" * pieces.RUN
    kept, start = [], 0
    for line, own in zip(lines, words, strict=True):
        end = start + sum(map(len, own))
        if covered.count(1, start, end) <= (end - start) / 2:
            kept.append(line)
        start = end
    return kept


@cache
def _known() -> frozenset[int]:
    return frozenset(unpack(files("byline.core.digests").joinpath("licences.bin").read_bytes()))
