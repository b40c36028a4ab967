"""Text made safe for an editor, which shows it as Markdown. No I/O."""

import re
from collections.abc import Iterable

_SPECIAL = re.compile(r"[\\`*\[\]<>]|\b_|_\b")


def escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def fenced(text: str) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text.rstrip()}\n{fence}"


def aside(text: str) -> str:
    """Byline's own words, set apart from the model's."""
    return f"\n\n> {escaped(' '.join(text.split()))}\n\n"


def footer(lines: Iterable[str]) -> str:
    # Two spaces before the end of a line keep the break.
    return "\n\n" + "  \n".join(escaped(line.strip()) for line in lines) + "\n"
