"""Showing where a text, or something like it, stands in a file. No I/O."""

import re
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import accumulate, islice

from byline.agent.context import text_files

_MOST_PLACES = 10
_MOST_LINES = 40
_LONGEST_LINE = 300
_CANDIDATES = 12
_LONGEST_COMPARED = 1500  # Characters. SequenceMatcher is quadratic.
_LEAST_LIKENESS = 0.5
_WORD = re.compile(r"\w+")


def occurrences(text: str, wanted: str) -> str:
    """The line on which each of the first few begins."""
    shown: dict[int, str] = {}
    matches = re.finditer(re.escape(wanted), text)
    for match in islice(matches, _MOST_PLACES):
        start = text.rfind("\n", 0, match.start()) + 1
        line = text[start : match.start() + _LONGEST_LINE + 1].partition("\n")[0]
        shown.setdefault(text.count("\n", 0, start) + 1, _around(line, match.start() - start))
    lines = [f"{number}: {line}" for number, line in shown.items()]
    return "\n".join([*lines, "…"] if next(matches, None) else lines)


def nearest(text: str, wanted: str) -> str | None:
    """A sentence and the numbered lines that are most like `wanted`, if any are much like it."""
    lines, wanted_lines = text_files.lines_of(text), wanted.strip("\n").split("\n")
    size, target = len(wanted_lines), _squeezed(wanted)

    def likeness(start: int) -> float:
        window = _squeezed("\n".join(lines[start : start + size]))
        if len(window) > _LONGEST_COMPARED > len(target):
            window = window[max(_column(window, wanted) - len(target), 0) :]
        matcher = SequenceMatcher(
            None, target[:_LONGEST_COMPARED], window[:_LONGEST_COMPARED], autojunk=False
        )
        # `wanted` may be a small part of its lines, so only its own length counts.
        shared = sum(it.size for it in matcher.get_matching_blocks() if it.size > 2)
        return shared / min(len(target), _LONGEST_COMPARED) + matcher.ratio() / 100

    scored = {start: likeness(start) for start in _candidates(lines, wanted, size) if target}
    if not scored or scored[start := max(scored, key=scored.__getitem__)] < _LEAST_LIKENESS:
        return None
    window = lines[start : start + size]
    if target in _squeezed("\n".join(window)):
        opening = "These lines differ from it only in white space:"
    else:
        opening = "The nearest text is:"
    # Of a long passage, the part that differs is the one to show.
    pairs = enumerate(zip(wanted_lines, window, strict=False))
    differs = next((place for place, (own, line) in pairs if own not in line), 0)
    skipped = max(0, min(differs - 3, len(window) - _MOST_LINES))
    numbered = islice(enumerate(window, start + 1), skipped, skipped + _MOST_LINES)
    shown = (f"{number}: {_around(line, _column(line, wanted))}" for number, line in numbered)
    return "\n".join([opening, *shown])


def _candidates(lines: list[str], wanted: str, size: int) -> list[int]:
    """Where the runs of `size` lines begin that share the most of its words."""
    words = set(_WORD.findall(wanted.lower()))
    stems = {word[:4] for word in words}  # So that a misspelt word still counts.

    def score(line: str) -> int:
        own = set(_WORD.findall(line.lower()))
        return sum(map(len, own & words)) + len(stems.intersection(word[:4] for word in own))

    totals = [*accumulate(map(score, lines), initial=0)]
    starts = range(max(len(lines) - size, 0) + 1)
    return nlargest(_CANDIDATES, starts, lambda it: totals[min(it + size, len(lines))] - totals[it])


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _column(line: str, wanted: str) -> int:
    """Where the longest word of `wanted` that a long line has stands in it."""
    if len(line) <= _LONGEST_LINE:
        return 0
    words = sorted(set(_WORD.findall(wanted)), key=len, reverse=True)[:20]
    return next((line.index(word) for word in words if word in line), 0)


def _around(line: str, column: int) -> str:
    start = max(0, min(column - _LONGEST_LINE // 3, len(line) - _LONGEST_LINE))
    return text_files.excerpt(line, start, _LONGEST_LINE)
