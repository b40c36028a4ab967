"""The numbers of a Word file's lists. The file holds only rules, yet people cite "clause 4.2"."""

import re
from xml.etree.ElementTree import Element

from byline.agent.context.documents.ooxml import Package, value

_LEVELS = 9
_ROMAN = {
    1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x",
    9: "ix", 5: "v", 4: "iv", 1: "i",
}  # fmt: skip


class Numbering:
    """Counts the items of each list, in the document's order."""

    def __init__(self, package: Package, parts: list[str]) -> None:
        rules = [it for part in parts for it in package.stream(part, "abstractNum", "num")]
        self._definitions = {it.get("abstractNumId"): it for it in rules if it.tag != "num"}
        self._lists = {it.get("numId"): it for it in rules if it.tag == "num"}
        self._counts: dict[str, dict[int, int]] = {}  # Lists with one definition count together.
        self._restarted: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, level_id: str) -> str:
        """With its indent and a space after it. It is empty for a paragraph in no list."""
        if (listing := self._lists.get(list_id)) is None:
            return ""
        level, definition = min(_integer(level_id, 0), _LEVELS - 1), value(listing, "abstractNumId")
        rules = [self._rule(listing, definition, it) for it in range(level + 1)]
        starts = [_integer(value(rule, "start"), 1) for rule in rules]
        counts = {it: n for it, n in self._counts.get(definition, {}).items() if it <= level}
        counts[level] = counts[level] + 1 if level in counts else starts[level]
        restart = value(listing, f"lvlOverride[@ilvl='{level}']/startOverride")
        if restart and (list_id, level) not in self._restarted:
            self._restarted.add((list_id, level))
            counts[level] = _integer(restart, 1)
        self._counts[definition] = counts

        def number(place: re.Match[str]) -> str:
            it = min(int(place[1]) - 1, level)
            return _spelt(counts.setdefault(it, starts[it]), value(rules[it], "numFmt"))

        is_bullet = value(rules[level], "numFmt", "bullet") == "bullet"
        label = (
            "-" if is_bullet else re.sub(r"%([1-9])", number, value(rules[level], "lvlText")[:99])
        )
        return f"{'  ' * level}{label} " if label else ""

    def _rule(self, listing: Element, definition: str, level: int) -> Element:
        path = f"lvl[@ilvl='{level}']"
        shared = self._definitions.get(definition, Element("abstractNum"))
        return next(
            iter([*listing.findall(f"lvlOverride/{path}"), *shared.findall(path)]), Element("lvl")
        )


def _integer(text: str, default: int) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,4}", text) else default


def _spelt(count: int, style: str) -> str:
    text = str(count)
    if style.endswith("Letter") and count:
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    elif style.endswith("Roman"):
        text = ""
        for worth, letters in _ROMAN.items():
            times, count = divmod(count, worth)
            text += letters * times
    return text.upper() if style.startswith("upper") else text
