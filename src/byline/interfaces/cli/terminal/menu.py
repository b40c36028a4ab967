"""A list to choose from with the arrow keys: completions, or sessions. No I/O."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from byline.interfaces.cli.terminal.output import one_line
from byline.interfaces.cli.terminal.styled import clipped
from byline.interfaces.cli.terminal.suggestion import Suggestion


class Menu:
    """Suggestions, of which one is highlighted."""

    def __init__(self, suggestions: Sequence[Suggestion] = ()) -> None:
        self._suggestions, self._index = suggestions, 0
        self.was_moved = False

    @property
    def chosen(self) -> Suggestion | None:
        return self._suggestions[self._index] if self._suggestions else None

    def move(self, step: int) -> None:
        self._index, self.was_moved = (self._index + step) % len(self._suggestions), True

    def lines(self, width: int, height: int) -> list[Text]:
        start = max(0, self._index - height + 1)
        shown = self._suggestions[start : start + height]
        labels = [one_line(it.label, max(width - 2, 2)) for it in shown]
        column, lines = max(map(cell_len, labels), default=0), []
        for number, (label, suggestion) in enumerate(zip(labels, shown, strict=True), start):
            marker, style = ("→ ", "bold cyan") if number == self._index else ("  ", "")
            note = (f"  {one_line(suggestion.note)}", "dim")
            line = Text.assemble((marker + set_cell_size(label, column), style), note)
            line.rstrip()
            lines.append(clipped(line, width))
        return lines
