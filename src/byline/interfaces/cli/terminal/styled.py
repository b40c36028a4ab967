"""Lines of styled text: wrapping them, and turning them into what a terminal takes.

A line is a rich `Text`, which is never read as markup.
"""

import io
import os
import sys
from collections.abc import Iterable

from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.text import Text

from byline.interfaces.cli.terminal.output import clean, takes_colour, write

_console = Console(file=io.StringIO(), markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(clean(text), style)


def wrapped(text: Text, width: int, first: str | Text = "", rest: str | None = None) -> list[Text]:
    """With `first` before the first line, and `rest`, or as many spaces, before the others."""
    lines = text.wrap(_console, max(width - len(first), 4), overflow="fold", tab_size=4)
    for line in lines:
        line.rstrip()
    return indented(lines, first, rest)


def indented(
    lines: Iterable[Text], first: str | Text, rest: str | Text | None = None
) -> list[Text]:
    rest = " " * len(first) if rest is None else rest
    return [Text.assemble(rest if number else first, line) for number, line in enumerate(lines)]


def clipped(text: Text, width: int) -> Text:
    line = text.copy()
    line.expand_tabs(4)
    line.truncate(max(width, 1), overflow="ellipsis")
    return line


def laid_out(renderable: RenderableType, width: int) -> list[Text]:
    rows = _console.render_lines(renderable, _console.options.update_width(width), pad=False)
    lines = [Text.assemble(*((part.text, part.style or "") for part in row)) for row in rows]
    for line in lines:
        line.rstrip()
    return lines


def write_lines(lines: Iterable[Text]) -> None:
    if takes_colour(sys.stdout):
        print(to_ansi(lines), end="", flush=True)
    else:
        write("\n".join(line.plain for line in lines))


def to_ansi(lines: Iterable[Text]) -> str:
    """In the terminal's own sixteen colours, which suit its background."""
    has_colour, pieces = not os.environ.get("NO_COLOR"), []
    for line in lines:
        for text, style, _ in Text.assemble(line).render(_console):
            text = clean(text)  # Markdown can spell a control code as an entity.
            if style:
                style = style if has_colour else style.without_color
                text = style.render(text, color_system=ColorSystem.STANDARD)
            pieces.append(text)
        pieces.append("\n")
    return "".join(pieces)
