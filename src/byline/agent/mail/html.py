"""HTML mail as the text that a reader would see. Nothing is fetched."""

import re
from collections import Counter
from html.parser import HTMLParser
from typing import NamedTuple

from byline.agent.mail.decoding import tidy
from byline.agent.mail.style_sheet import StyleSheet, declarations

_NEVER_SHOWN = {"script", "style", "title", "template", "noscript", "iframe", "object", "datalist"}
_BLOCKS = {
    "p", "div", "br", "hr", "tr", "li", "ul", "ol", "table", "blockquote", "pre", "section", "dd",
    "dt", "article", "header", "footer", "center", "h1", "h2", "h3", "h4", "h5", "h6",
}  # fmt: skip
_COLOURS = {"white": "#ffffff", "black": "#000000"}
_EMPTY = {"br", "hr", "img", "meta", "link", "input", "area", "base", "col", "wbr", "source"}


class _Look(NamedTuple):
    """What an element passes on to its children. They can undo all but `is_hidden`."""

    is_hidden: bool = False
    is_tiny: bool = False
    is_invisible: bool = False
    colour: str = "#000000"
    background: str = "#ffffff"
    names: frozenset[str] = frozenset()  # Its own and its ancestors', for the style sheet.

    @property
    def is_legible(self) -> bool:
        unseen = (self.background, "transparent")
        return not (self.is_hidden or self.is_tiny or self.is_invisible or self.colour in unseen)


def to_text(html: str) -> str:
    reader = _Reader(StyleSheet(html))
    reader.feed(html.replace("<![", "<!x["))  # It raises at a marked section that it does not know.
    reader.close()
    lines = (" ".join(line.split()) for line in tidy("".join(reader.pieces)).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


class _Reader(HTMLParser):
    """It builds no tree, since unclosed tags nest to any depth."""

    def __init__(self, sheet: StyleSheet) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._sheet = sheet
        self._open = [("", "", _Look())]  # Each element's name, link and look.
        self._counts: Counter[str] = Counter()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given, outer = {name: value or "" for name, value in reversed(attrs)}, self._open[-1][2]
        own = self._sheet.names_of(tag, given)
        style = declarations(f"{self._sheet.style(own, outer.names)};{given.get('style', '')}")
        look = _look_of(given, style, outer)._replace(
            is_hidden=outer.is_hidden or tag in _NEVER_SHOWN or _is_hidden(given, style),
            names=outer.names | own,
        )
        if tag == "img" and self._counts["a"] and look.is_legible:
            self.pieces.append(f" {given.get('alt', ''):.40} ")  # A button's label.
        elif not look.is_hidden:
            gaps = {"li": "\n- ", "td": " ", "th": " "}
            self.pieces.append(gaps.get(tag, "\n" if tag in _BLOCKS else ""))
        if tag not in _EMPTY:
            self._open.append((tag, given.get("href", "") if tag == "a" else "", look))
            self._counts[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)  # Browsers ignore the slash.

    def handle_endtag(self, tag: str) -> None:
        while self._counts[tag]:
            name, link, look = self._open.pop()
            self._counts[name] -= 1
            link = re.sub(r"[\t\r\n]", "", link).strip().replace(" ", "%20")
            is_link = link.lower().startswith(("http:", "https:", "mailto:"))
            if is_link and look.is_legible and self.pieces[-1] != link.removeprefix("mailto:"):
                self.pieces.append(f" <{link}>")
            if name in _BLOCKS and name not in ("li", "tr") and not look.is_hidden:
                self.pieces.append("\n")
            if name == tag:
                break

    def handle_data(self, data: str) -> None:
        if self._open[-1][2].is_legible:
            self.pieces.append(data if self._counts["pre"] else re.sub(r"\s+", " ", data))


def _is_hidden(given: dict[str, str], style: dict[str, str]) -> bool:
    def at_most(limit: float, *names: str) -> bool:
        return any(_pixels(style[name]) <= limit for name in names if name in style)

    is_clipped = style.get("overflow") == "hidden"
    return (
        "hidden" in given
        or style.get("display") == "none"
        or at_most(0.05, "opacity")
        or at_most(-500, "left", "top", "text-indent", "margin-left", "margin-top")
        or (is_clipped and at_most(1, "height", "max-height", "width", "max-width"))
        or style.get("clip", "").startswith("rect(0")
    )


def _look_of(given: dict[str, str], style: dict[str, str], look: _Look) -> _Look:
    if size := style.get("font-size"):
        is_relative = size.endswith(("%", "em")) and not size.endswith("rem")
        look = look._replace(is_tiny=_pixels(size) <= 2 or (is_relative and look.is_tiny))
    if visibility := style.get("visibility"):
        look = look._replace(is_invisible=visibility in ("hidden", "collapse"))
    if colour := style.get("color") or given.get("color"):
        look = look._replace(colour=_colour(colour))
    written = (style.get(it) for it in ("background-image", "background-color", "background"))
    behind = _colour(next(filter(None, written), given.get("bgcolor", "")))
    if behind not in ("", "transparent", "none") or "background" in given:
        look = look._replace(background=behind or "a picture")
    return look


def _pixels(length: str) -> float:
    if not (found := re.fullmatch(r"(-?\d{0,9}\.?\d{1,9})\s*([a-z%]*)", length)):
        return float("inf")
    return float(found[1]) * {"em": 16, "rem": 16, "%": 0.16}.get(found[2], 1)


def _colour(written: str) -> str:
    written = written.lower().replace(" ", "")
    if found := re.fullmatch(r"rgba?\((\d{1,3}),(\d{1,3}),(\d{1,3})(?:,([\d.]+))?\)", written):
        if _pixels(found[4] or "") <= 0.05:
            return "transparent"
        return "#" + "".join(f"{int(it):02x}" for it in found.groups()[:3])
    if re.fullmatch(r"#[0-9a-f]{3}", written):
        return "#" + "".join(it * 2 for it in written[1:])
    return _COLOURS.get(written, written)
