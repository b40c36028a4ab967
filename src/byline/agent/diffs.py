"""The difference between two versions of a file, as people are shown it. No I/O."""

import difflib
from itertools import islice
from typing import Literal

from msgspec import Struct

from byline.agent.context import text_files
from byline.core.errors import BylineError

LARGEST_COMPARED = 2 * 2**20  # Bytes of either version.
LONGEST_DIFF = 60_000  # Characters.
_MOST_COMPARED_LINES = 4000  # From the first change to the last. Matching takes quadratic time.
_CONTEXT = 3


class TextDiff(Struct, frozen=True):
    """A unified diff from its first "@@" line. The counts are whole even if the text is cut."""

    text: str = ""
    added: int = 0
    removed: int = 0
    omitted: Literal["binary", "too_large"] | None = None
    is_cut: bool = False


def compare(before: bytes, after: bytes, longest: int = LONGEST_DIFF) -> TextDiff:
    if max(len(before), len(after)) > LARGEST_COMPARED:
        return TextDiff(omitted="too_large")
    try:
        old, new = _lines(before), _lines(after)
    except BylineError:
        return TextDiff(omitted="binary")
    lines = _unified(old, new)
    added, removed = (sum(line[0] == sign for line in lines) for sign in "+-")
    text = "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
    text = text.encode(errors="replace").decode()  # A stray byte cannot be sent as JSON.
    if len(text) <= longest:
        return TextDiff(text, added, removed)
    kept = text[: text.rfind("\n", 0, longest) + 1]
    rest = text.count("\n", len(kept))
    return TextDiff(f"{kept}\\ Lines not shown: {rest:,}\n", added, removed, is_cut=True)


def _lines(data: bytes) -> list[str]:
    """With their ends, so that a change of those shows too."""
    *whole, last = text_files.decode(data)[2].split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])


def _unified(old: list[str], new: list[str]) -> list[str]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    removed, added = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(removed), len(added)) <= _MOST_COMPARED_LINES:
        return list(islice(difflib.unified_diff(old, new, n=_CONTEXT), 2, None))
    # One hunk that replaces the whole stretch is longer, but just as true.
    above, below = old[max(head - _CONTEXT, 0) : head], old[len(old) - tail :][:_CONTEXT]
    start, context = head - len(above) + 1, len(above) + len(below)
    return [
        f"@@ -{start},{len(removed) + context} +{start},{len(added) + context} @@\n",
        *(f" {line}" for line in above),
        *(f"-{line}" for line in removed),
        *(f"+{line}" for line in added),
        *(f" {line}" for line in below),
    ]


def _common_start(old: list[str], new: list[str]) -> int:
    differing = (n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))
