"""Markdown as lines of styled text.

Rich's own renderer drops whatever looks like HTML, such as the `<T>` of `Vec<T>`, hides an image's
address, and pads code with spaces that come along when it is copied.
"""

from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich import box
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from byline.interfaces.cli.terminal.styled import indented, laid_out, plain, wrapped

# A reference's definition can come after its link has been printed, so both stay as written.
_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_parser.disable("reference")
_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_NARROWEST_COLUMN = 12

LISTS = ("bullet_list", "ordered_list")


def parse(source: str) -> list[SyntaxTreeNode]:
    """The top-level blocks."""
    return SyntaxTreeNode(_parser.parse(source)).children


def render(source: str, width: int) -> list[Text]:
    return render_blocks(parse(source), width)


def render_blocks(blocks: Sequence[SyntaxTreeNode], width: int, spaced: bool = True) -> list[Text]:
    lines: list[Text] = []
    for block in blocks:
        own = _block(block, width)
        lines += [Text(), *own] if lines and own and spaced else own
    return lines


def _block(node: SyntaxTreeNode, width: int) -> list[Text]:
    match node.type:
        case "heading":
            style = "bold underline" if node.tag == "h1" else "bold"
            return wrapped(Text.assemble(_inline(node), style=style), width)
        case "fence" | "code_block":
            return _code(node.content, node.info.strip().partition(" ")[0])
        case "blockquote":
            bar = Text("│ ", "dim")
            return indented(render_blocks(node.children, width - 2), bar, bar)
        case "bullet_list" | "ordered_list":
            return render_blocks(node.children, width, spaced=False)
        case "list_item":
            marker = f"{node.info}{node.markup} " if node.info else "• "
            body = render_blocks(node.children, width - len(marker), spaced=False)
            return indented(body or [Text()], marker)
        case "table":
            return _table(node, width)
        case "hr":
            return [Text("─" * min(width, 40), "dim")]
    return wrapped(_inline(node), width)


def _inline(parent: SyntaxTreeNode) -> Text:
    return Text.assemble(*_spans(parent))


def _spans(parent: SyntaxTreeNode) -> Iterator[Text]:
    for node in parent.children:
        match node.type:
            case "text":
                yield plain(node.content)
            case "code_inline":
                yield plain(node.content, "cyan")
            case "softbreak" | "hardbreak":
                yield Text("\n")
            case "link" | "image":
                yield _link(_inline(node), str(node.attrs.get("href", node.attrs.get("src", ""))))
            case other:
                yield Text.assemble(_inline(node), style=_INLINE_STYLES.get(other, ""))


def _link(label: Text, address: str) -> Text:
    """The address is always shown, since a label can pose as another address."""
    shown = plain(address, "blue underline")
    return shown if label.plain in ("", address) else Text.assemble(label, " (", shown, ")")


def _code(code: str, language: str) -> list[Text]:
    """One line for each of the code's. The terminal folds long ones, so they are copied whole."""
    if not code:
        return []
    source = plain(code).plain.removesuffix("\n")
    syntax = Syntax("", language or "text", theme="ansi_dark", tab_size=0)
    lines = syntax.highlight(source).split("\n", allow_blank=True)
    return list(lines)[: source.count("\n") + 1]


def _table(node: SyntaxTreeNode, width: int) -> list[Text]:
    header, *rows = [row.children for part in node.children for row in part.children]
    headings = [Text.assemble(_inline(cell), style="bold") for cell in header]
    cells = [[_inline(cell) for cell in row] for row in rows]
    needed = sum(
        min(max(it.cell_len for it in column), _NARROWEST_COLUMN) + 3
        for column in zip(headings, *cells, strict=True)
    )
    if needed > width and cells:
        return _records(headings, cells, width)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    for heading, cell in zip(headings, header, strict=True):
        is_right = "right" in str(cell.attrs.get("style"))
        table.add_column(heading, justify="right" if is_right else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    return laid_out(table, width)


def _records(headings: list[Text], rows: list[list[Text]], width: int) -> list[Text]:
    """A table that is too wide, with a line for each cell."""
    lines: list[Text] = []
    for row in rows:
        lines.append(Text())
        for heading, cell in zip(headings, row, strict=True):
            lines += wrapped(Text.assemble(heading, ": ", cell), width)
    return lines[1:]
