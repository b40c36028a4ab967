"""A PowerPoint file's text, slide by slide, with its charts' figures and the speaker's notes."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from byline.agent.context.documents.extraction import Line, note, words
from byline.agent.context.documents.ooxml import Package, descendants

_FURNITURE = ("sldNum", "sldImg")
_TITLES = ("title", "ctrTitle")


def lines(package: Package, main: str) -> Iterator[Line]:
    links = package.links(main)
    ids = [it.get("r:id", "") for it in package.stream(main, "sldId")]
    slides = [links[it].target for it in ids if it in links]
    for number, part in enumerate(slides, 1):
        for slide in package.stream(part, "sld"):
            hidden = ", hidden" if slide.get("show") in ("0", "false") else ""
            yield note(f"Slide {number} of {len(slides)}{hidden}")
            yield from _shapes(slide)
        for chart in package.linked(part, "chart"):
            yield note("Chart")
            yield from _chart(package, chart)
        for diagram in package.linked(part, "diagramData"):
            yield from (words(text) for it in package.stream(diagram, "p") if (text := _text(it)))
        for notes in package.linked(part, "notesSlide"):
            if said := [line for it in package.stream(notes, "notes") for line in _shapes(it)]:
                yield note("Notes")
                yield from said


def _shapes(slide: Element) -> Iterator[Line]:
    for shape in descendants(slide, "sp", "tr", "pic"):
        placeholder = shape.find("nvSpPr/nvPr/ph")
        role = "" if placeholder is None else placeholder.get("type", "")
        if shape.tag == "pic":
            description = next((it.get("descr") for it in shape.iter("cNvPr")), None)
            yield note(f"Picture: {description}" if description else "Picture")
        elif shape.tag == "tr":
            cells = [" ".join(_text(cell).split()) for cell in descendants(shape, "tc")]
            yield Line(f"| {' | '.join(cells)} |", "\t".join(cells))
        elif role not in _FURNITURE:
            for paragraph in descendants(shape, "p"):
                level = next((it.get("lvl", "0") for it in paragraph.iter("pPr")), "0")
                indent = "  " * int(level) if len(level) == 1 and level.isdecimal() else ""
                if text := _text(paragraph):
                    yield words(text, "# " if role in _TITLES else indent)


def _chart(package: Package, part: str) -> Iterator[Line]:
    for element in package.stream(part, "title", "ser"):
        if element.tag == "title":
            if text := _text(element):
                yield words(text)
            continue
        name, labels, figures = (
            {
                point.get("idx"): point.findtext("v") or ""
                for holder in descendants(element, *tags)
                for point in holder.iter("pt")
            }
            for tags in (("tx",), ("cat", "xVal"), ("val", "yVal"))
        )
        pairs = (f"{labels.get(key, '')} {figure}".strip() for key, figure in figures.items())
        yield words(f"{' '.join(name.values()) or 'Series'}: {'; '.join(pairs)}")


def _text(element: Element) -> str:
    pieces = (it for it in element.iter() if it.tag in ("t", "br", "p"))
    return "".join(it.text or "" if it.tag == "t" else "\n" for it in pieces).strip()
