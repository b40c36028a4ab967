"""Markdown that arrives in pieces. No I/O.

What is in the scrollback cannot be redrawn, so lines are given out only once no later text can
change them. The rest is shown as a preview.
"""

from markdown_it.tree import SyntaxTreeNode
from rich.text import Text

from byline.interfaces.cli.terminal import markdown
from byline.interfaces.cli.terminal.output import clean

_MOST_CODE_LINES = 200  # Highlighting starts afresh after so many, or each piece would cost more.


class MarkdownStream:
    """One reply."""

    def __init__(self) -> None:
        self._source = ""  # From the start of the first block that is not wholly given out.
        self._code_given = 0  # Lines of that block, if it is code.
        self._needs_gap = False

    def add(self, text: str) -> None:
        self._source += clean(text.replace("\r", ""))

    def take_settled(self, width: int) -> list[Text]:
        *whole, partial = self._source.split("\n")
        if not (blocks := markdown.parse("".join(f"{line}\n" for line in whole))):
            return []
        *closed, last = blocks
        lines = self._lines(closed, width)
        if closed:
            self._code_given, self._needs_gap = 0, True
        rest = whole[_start(last) :]
        if last.type in markdown.LISTS and len(last.children) > 1:
            lines += self._gap() + markdown.render_blocks(last.children[:-1], width, spaced=False)
            rest, self._needs_gap = whole[_start(last.children[-1]) :], False
        elif last.type == "fence" and (code := self._lines([last], width)):
            lines += code
            self._code_given, self._needs_gap = last.content.count("\n"), False
            if self._code_given > _MOST_CODE_LINES:
                del rest[1 : self._code_given]
                self._code_given = 1
        self._source = "\n".join([*rest, partial])
        return lines

    def unsettled(self, width: int) -> list[Text]:
        """The rest, as it would look if the reply ended here."""
        return self._lines(markdown.parse(self._source), width)

    def _lines(self, blocks: list[SyntaxTreeNode], width: int) -> list[Text]:
        lines = markdown.render_blocks(blocks, width)[self._code_given :]
        return self._gap() + lines if lines else []

    def _gap(self) -> list[Text]:
        return [Text()] if self._needs_gap else []


def _start(node: SyntaxTreeNode) -> int:
    assert node.map is not None
    return node.map[0]
