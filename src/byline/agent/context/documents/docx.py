"""A Word file's text, with its tracked changes accepted."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from byline.agent.context.documents.extraction import Line, note, words
from byline.agent.context.documents.numbering import Numbering
from byline.agent.context.documents.ooxml import Package, descendants, value

_ASIDES = {
    "header": "Header", "footer": "Footer", "footnotes": "Footnotes", "endnotes": "Endnotes",
    "comments": "Comments",
}  # fmt: skip
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = ("pPr", "del", "moveFrom", "Fallback", "rt")
# Without these, an equation's one half would read as 12.
_MATHEMATICS = {
    "num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "rad": "√({})", "d": "({})",
    "deg": "[{}]",
}  # fmt: skip
_PICTURE = re.compile(r"\[Picture\b[^]]*\]")  # Word writes the same description in many files.
_REFERENCES = {"footnoteReference": "footnote", "endnoteReference": "endnote"}


def lines(package: Package, main: str) -> Iterator[Line]:
    yield from (reader := _WordReader(package, main)).blocks(main)
    shown: set[tuple[Line, ...]] = {()}
    for kind, heading in _ASIDES.items():
        for part in package.linked(main, kind):
            if (found := tuple(reader.blocks(part))) not in shown:  # Sections repeat headers.
                shown.add(found)
                yield note(heading)
                yield from found


class _WordReader:
    def __init__(self, package: Package, main: str) -> None:
        self._package = package
        self._styles = {
            style.get("styleId", ""): style
            for part in package.linked(main, "styles")
            for style in package.stream(part, "style")
        }
        self._numbering = Numbering(package, package.linked(main, "numbering"))
        self._addresses: dict[str, str] = {}

    def blocks(self, part: str) -> Iterator[Line]:
        links = self._package.links(part).items()
        self._addresses = {key: link.target for key, link in links if link.kind == "hyperlink"}
        for block in self._package.stream(part, "p", "tr", "footnote", "endnote", "comment"):
            if block.tag == "tr":
                cells = [self._joined(cell) for cell in descendants(block, "tc")]
                if any(cells):
                    yield Line(f"| {' | '.join(cells)} |", _PICTURE.sub("", "\t".join(cells)))
            elif block.tag == "p":
                label = self._label(block)
                if text := self._text(block).strip():
                    yield Line(label + text, _PICTURE.sub("", text))
            elif text := self._joined(block):
                yield words(text, f"{block.get('author') or block.get('id')}: ")

    def _joined(self, element: Element) -> str:
        paragraphs = ((self._label(it), self._text(it)) for it in descendants(element, "p"))
        texts = (label + " ".join(text.split()) for label, text in paragraphs if text.strip())
        return " / ".join(texts)

    def _text(self, element: Element) -> str:
        return "".join(self._piece(child) for child in element if child.tag not in _UNSEEN)

    def _piece(self, element: Element) -> str:
        match element.tag:
            case "t":
                return element.text or ""
            case "p":  # In a text box.
                return f"\n{self._text(element)}\n"
            case "drawing" if element.find(".//txbxContent") is None:
                description = next((it.get("descr", "") for it in element.iter("docPr")), "")
                description = " ".join(description.replace("]", ")").split())
                return f"[Picture: {description}]" if description else "[Picture]"
            case tag if tag in _MATHEMATICS and (inner := self._text(element)):
                return _MATHEMATICS[tag].format(inner)
            case "hyperlink" if address := self._addresses.get(element.get("r:id", "")):
                text = self._text(element)
                return text if text in address else f"{text} <{address}>"
            case tag if tag in _REFERENCES:
                return f"[{_REFERENCES[tag]} {element.get('id')}]"
        return _CHARACTERS.get(element.tag) or self._text(element)

    def _label(self, paragraph: Element) -> str:
        """Markdown's signs for a heading, and a list's bullet or number."""
        style = self._styles.get(value(paragraph, "pPr/pStyle"), Element("style"))
        # A style's name is in English, though its id is in the user's language.
        heading = re.fullmatch(r"heading (\d)|title", value(style, "name").lower())
        signs = f"{'#' * int(heading[1] or 1)} " if heading else ""
        number, level = (
            value(paragraph, path) or value(style, path)
            for path in ("pPr/numPr/numId", "pPr/numPr/ilvl")
        )
        return signs + self._numbering.next_label(number, level)
