"""Showing some of a PDF's pages: their text, and pictures of those that have none."""

import re
from collections.abc import Iterable, Sequence

from byline.agent.context.documents import pdf_pictures
from byline.core.conversation import Image
from byline.core.errors import BylineError

_RANGE = re.compile(r"\s*(\d{1,7})\s*(?:([-\u2013])\s*(\d{0,7})\s*)?")
_IF_UNSEEN = (
    "If you cannot see pictures, do not guess what they show: tell the user that this needs a "
    "model that can, or a copy with text (OCR)."
)


def parse(wanted: str, total: int) -> list[int]:
    """As in "3", "2-5", "7-" or "1,4-6"."""
    pages: set[int] = set()
    for part in wanted.split(",")[:100]:
        if not (match := _RANGE.fullmatch(part)):
            raise BylineError('Give pages as in "3", "2-5" or "1,4-6".')
        first = int(match[1])
        last = int(match[3] or total) if match[2] else first
        if not 1 <= first <= min(last, total):
            raise BylineError(f"The PDF has pages 1 to {total}.")
        pages.update(range(first, min(last, total) + 1))
    return sorted(pages)


def pictures(data: bytes, pages: Sequence[int], most: int) -> tuple[tuple[Image, ...], str]:
    """Of the first `most` of `pages`, with a note that says which they are."""
    drawn = tuple(Image("image/jpeg", it) for it in pdf_pictures.render(data, pages[:most]))
    sentences = []
    if drawn:
        sentences.append(f"Pages that follow as pictures: {_listed(pages[: len(drawn)])}.")
        sentences.append(_IF_UNSEEN)
    if len(drawn) < len(pages[:most]):
        sentences.append(f"Page {pages[len(drawn)]} could not be drawn.")
    if rest := pages[len(drawn) :]:
        sentences.append(f"Pages that are not shown: {_listed(rest)}.")
    return drawn, f"[{' '.join(sentences)}]"


def _listed(pages: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for page in pages:
        if runs and runs[-1][-1] == page - 1:
            runs[-1][1:] = [page]
        else:
            runs.append([page])
    return ",".join("-".join(map(str, run)) for run in runs[:20]) + (",…" if runs[20:] else "")
