"""A page as a model reads it. No I/O."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from byline.agent.browser import sites
from byline.agent.browser.content import Content, Control, Line, Node
from byline.core.errors import BylineError
from byline.core.text import clipped, plural

SIZE = 6000  # Characters.
_BELOW_THE_SCREEN = 4000  # A view is filled up to this with what follows.
_LONGEST_ROW = 1000
_LONGEST_NAME, _LONGEST_VALUE, _LONGEST_ADDRESS = 200, 500, 60
_MOST_OPTIONS = 20
_NEAR = 6  # Rows.
_NOT_OPERABLE = ("image", "dialog", "frame")
_OPEN, _CLOSE = "<untrusted_page_text>", "</untrusted_page_text>"

RefOf = Callable[[Node], str]


@dataclass(frozen=True)
class _Row:
    """A line, or a piece of a long one. Refs are made only for the rows that are shown."""

    pieces: Sequence[str | Node]
    is_on_screen: bool
    continues: bool
    keywords: str = ""  # Found by a search, but not shown.

    @property
    def size(self) -> int:
        return sum(len(it) if isinstance(it, str) else 12 for it in self.pieces) + 1

    def text(self, ref_of: RefOf) -> str:
        words = (it if isinstance(it, str) else f" [ref={ref_of(it)}]" for it in self.pieces)
        return "".join(words).rstrip()


class View:
    """Each method gives at most `size` characters of the page, and says what it left out."""

    def __init__(self, content: Content, address: str, ref_of: RefOf, size: int = SIZE) -> None:
        self._content, self._address, self._ref_of, self._size = content, address, ref_of, size
        origin = sites.origin_of(address)
        self._rows = [row for line in content.lines for row in _rows(line, origin)]
        self._parts = self._paged()

    def screen(self) -> str:
        """All of a short page. Of a long one, what is on the screen and a little more."""
        rows = self._rows
        if len(self._parts) == 1:
            return self._wrapped(range(len(rows)))
        shown = self._fitting([n for n, row in enumerate(rows) if row.is_on_screen], self._size)
        room = min(_BELOW_THE_SCREEN, self._size) - sum(rows[n].size for n in shown)
        below = [n for n in range(_end_of_longest_run(shown), len(rows)) if n not in shown]
        part = next((n for n, it in enumerate(self._parts, 1) if below and below[0] in it), None)
        percent = round(100 * self._content.scrolled / max(self._content.height, 1))
        return (
            f"{self._wrapped(sorted(shown + self._fitting(below, room)))}\n"
            f"[Scrolled {percent}% down. For more, `scroll`, `find`, or `read` part 1 to "
            f"{len(self._parts)}{f'; what follows is in part {part}' if part else ''}.]"
        )

    def part(self, number: int) -> str:
        if not 1 <= number <= len(self._parts):
            raise BylineError(f"The page has {plural(len(self._parts), 'part')}.")
        return f"{self._wrapped(self._parts[number - 1])}\n[Part {number} of {len(self._parts)}.]"

    def search(self, query: str) -> str:
        """The rows that have every word, each with its neighbours if there is room."""
        words = query.casefold().split()
        texts = (
            "".join(it for it in (*row.pieces, row.keywords) if isinstance(it, str)).casefold()
            for row in self._rows
        )
        found = [n for n, text in enumerate(texts) if all(word in text for word in words)]
        if not found:
            return "No line of the page has all of those words."
        around = sorted({near for number in found for near in self._neighbours(number)})
        shown = around if self._fitting(around, self._size) == around else found
        shown = self._fitting(shown, self._size)
        parts = [str(n) for n, it in enumerate(self._parts, 1) if any(m in it for m in found)]
        more = "" if found[-1] in shown else " Not all are shown."
        where = f"{plural(len(found), 'line')}, in part {', '.join(parts[:20])}"
        return f"{self._wrapped(shown)}\n[Found {where} of {len(self._parts)}.{more}]"

    def _neighbours(self, number: int) -> range:
        """The rows on either side, and the rest of a short line such as a table's row."""
        rows, start, end = self._rows, max(number - 1, 0), number + 2
        while start > number - _NEAR and rows[number].continues and rows[start].continues:
            start -= 1
        while (
            end < min(len(rows), number + _NEAR) and rows[end - 1].continues and rows[end].continues
        ):
            end += 1
        return range(start, min(end, len(rows)))

    def _paged(self) -> list[range]:
        starts, used = [0], 0
        for number, row in enumerate(self._rows):
            if used and used + row.size > self._size:
                starts.append(number)
                used = 0
            used += row.size
        return [range(*pair) for pair in zip(starts, [*starts[1:], len(self._rows)], strict=True)]

    def _fitting(self, numbers: Sequence[int], room: int) -> list[int]:
        kept: list[int] = []
        for number in numbers:
            room -= self._rows[number].size + (2 if kept and kept[-1] != number - 1 else 0)
            if room < 0:
                break
            kept.append(number)
        return kept

    def _wrapped(self, numbers: Sequence[int]) -> str:
        lines, previous = [], -1
        for number in numbers:
            if number != previous + 1:
                lines.append("…")
            lines.append(self._rows[number].text(self._ref_of))
            previous = number
        if previous != len(self._rows) - 1:
            lines.append("…")
        elif self._content.is_cut:
            lines.append("… (The rest is too long to read.)")
        title = f"Title: {_inert(clipped(self._content.title, _LONGEST_NAME))}"
        return untrusted("\n".join([title, *(lines or ["(The page has no text.)"])]))


def untrusted(text: str) -> str:
    """Marks text that a site wrote. The site cannot end the mark."""
    return f"{_OPEN}\n{re.sub('(?i)untrusted_page_text', 'untrusted page text', text)}\n{_CLOSE}"


def quoted(text: str, longest: int = _LONGEST_NAME) -> str:
    return json.dumps(_inert(clipped(text, longest)), ensure_ascii=False)


def _inert(text: str) -> str:
    """A comment on a page must not be able to put other words beside a button's ref."""
    return text.replace("[ref=", "[ref ")


def _end_of_longest_run(numbers: Sequence[int]) -> int:
    """Menus and banners are on the screen too, wherever they come in the page."""
    best, start = (0, 0), 0
    for index, number in enumerate(numbers):
        if index and numbers[index - 1] != number - 1:
            start = index
        best = max(best, (index - start + 1, number + 1))
    return best[1]


def _rows(line: Line, origin: str) -> Iterator[_Row]:
    """Each has one ref at most. Those that go on with a line are indented."""
    keywords = " ".join(it for control in line.controls for it in control.options[_MOST_OPTIONS:])
    for number, pieces in enumerate(_pieces(line, origin)):
        yield _Row(["  ", *pieces] if number else pieces, line.is_on_screen, number > 0, keywords)


def _pieces(line: Line, origin: str) -> Iterator[list[str | Node]]:
    row: list[str | Node] = []
    size, held, left = 0, None, len(line.controls)
    for part in line.parts:
        if isinstance(part, Control):
            groups = [list(_described(part, origin))]
        else:
            texts = re.findall(r"(?s).{1,900}(?:\s|$)|.{1,900}", _inert(part))
            groups = [[text] for text in texts if text.strip() or not held]
        for group in groups:
            length = sum(len(it) for it in group if isinstance(it, str))
            # Words between two controls stay with the second, but a box's label comes after it.
            is_next = isinstance(part, Control) or (left and not _is_unlabelled_box(held))
            if row and ((held and is_next) or size + length > _LONGEST_ROW):
                yield row
                row, size, held = [], 0, None
                group = [str(group[0]).lstrip(), *group[1:]]
            if row and _needs_space(row[-1], part, held):
                row.append(" ")
            row += group
            size += length
        if isinstance(part, Control):
            held, left = part, left - 1
    yield row


def _is_unlabelled_box(control: Control | None) -> bool:
    return control is not None and control.role in ("checkbox", "radio") and not control.name


def _needs_space(before: str | Node, part: str | Control, held: Control | None) -> bool:
    if isinstance(part, Control):
        return not str(before).endswith(" ")
    return held is not None and part[:1].isalnum()


def _described(control: Control, origin: str) -> Iterator[str | Node]:
    yield _inert(clipped(control.role, 30))
    if control.name:
        yield f" {quoted(control.name)}"
    elif control.looks:
        yield f" ({_inert(clipped(control.looks, _LONGEST_NAME))})"
    if control.role not in _NOT_OPERABLE:
        yield control.node
    if control.value:
        yield f" = {quoted(control.value, _LONGEST_VALUE)}"
    if control.states:
        yield f" ({_inert(clipped(', '.join(control.states), 100))})"
    if options := control.options:
        more = f" and {len(options) - _MOST_OPTIONS} more" if len(options) > _MOST_OPTIONS else ""
        yield f" options: {', '.join(quoted(it, 60) for it in options[:_MOST_OPTIONS])}{more}"
    # Where a link leads is worth its tokens if it leaves the site, or has no words.
    if control.address and not (control.name and control.address.startswith(f"{origin}/")):
        yield f" <{_inert(clipped(control.address, _LONGEST_ADDRESS))}>"
