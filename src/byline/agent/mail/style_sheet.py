"""As much of CSS as says whether text is shown: rules by tag, class, id and ancestor."""

import re
from functools import lru_cache

_LONGEST = 200_000
_COMMENT = re.compile(r"(?s)/\*.*?(\*/|$)|<!--|-->")
_NAME = r"[.#]?[\w-]+"
_MATTERS = re.compile("display|visib|opac|font|color|background|height|width|indent|left|top|clip")


class StyleSheet:
    """Rules for one sort of screen are left out, since they hide what another shows."""

    def __init__(self, html: str) -> None:
        blocks = re.findall(r"(?is)<style\b[^<>]*>(.*?)(?:</style|$)", html)
        text = _COMMENT.sub("", "".join(blocks)[:_LONGEST].lower())
        text = re.sub(r"@[^{};]*+(?:;|$|\{(?:[^{}]++|\{[^{}]*+\}?)*+\}?)?", "", text)
        self._rules: list[tuple[set[str], set[str], str]] = []  # Own names, ancestors', style.
        for selectors, _, style in (it.partition("{") for it in text.split("}")):
            for selector in selectors.split(",") if _MATTERS.search(style) else ():
                if re.fullmatch(r"[\w\s.#>*-]+", selector) and selector.strip("> \t\r\n"):
                    *outer, own = selector.replace(">", " ").split() or ["*"]
                    names = (set(re.findall(_NAME, it)) for it in (own, " ".join(outer)))
                    self._rules.append((next(names), next(names), style))
        self._rules.sort(key=lambda it: [sum(n[0] == c for n in it[0] | it[1]) for c in "#."])
        self._used = {name for own, outer, _ in self._rules for name in own | outer}
        self.style = lru_cache(1024)(self._style)

    def names_of(self, tag: str, attributes: dict[str, str]) -> frozenset[str]:
        """Those of an element's that some rule uses."""
        classes = (f".{it}" for it in attributes.get("class", "").split())
        names = (tag, f"#{attributes.get('id', '')}", *classes)
        return frozenset(self._used.intersection(map(str.lower, names)))

    def _style(self, own: frozenset[str], outer: frozenset[str]) -> str:
        matching = ";".join(it[2] for it in self._rules if it[0] <= own and it[1] <= outer)
        kept = (it for it in _pairs(matching) if _MATTERS.search(it[0]) or it[0] == "overflow")
        return ";".join(f"{name}:{value}" for name, value in dict(kept).items())


def declarations(style: str) -> dict[str, str]:
    return {name: value.replace("!important", "").strip() for name, value in _pairs(style)}


def _pairs(style: str) -> list[tuple[str, str]]:
    """The one that counts comes last."""
    written = sorted(_COMMENT.sub("", style).lower().split(";"), key=lambda it: "!important" in it)
    return [(name.strip(), value) for name, _, value in (it.partition(":") for it in written)]
