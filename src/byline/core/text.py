"""Small helpers for wording text and checking its form."""

import math
import re

NAME_RULE = "up to 64 letters, digits, dots, - and _"  # What `is_valid_name` allows, in words.
QUOTE = "  | "

# Joiners are spared, since emoji and several scripts need them.
_DECEPTIVE = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f"
    "\ud800-\udfff\ufeff\U000e0000-\U000e01ef]"
)


def plural(count: int, noun: str, many: str | None = None) -> str:
    """The count with its noun: "1 line", "2 lines". Give `many` where adding an "s" is wrong."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {many or noun + 's'}"


def duration(seconds: float) -> str:
    """A wait, rounded up: "4 s", "9 min", "3 h"."""
    if seconds <= 120:
        return f"{math.ceil(seconds)} s"
    if seconds <= 7200:
        return f"{math.ceil(seconds / 60)} min"
    return f"{math.ceil(seconds / 3600)} h"


def is_valid_name(name: str) -> bool:
    """Whether `name`, in lower case, can name a token, an experiment or a registered model."""
    return bool(re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", name))


def is_header_safe(secret: str) -> bool:
    """Whether `secret` is one word of printable ASCII, which an HTTP header can carry."""
    return bool(secret) and secret.isascii() and secret.isprintable() and " " not in secret


def visible(line: str) -> str:
    """With each character that could hide or reorder others written as an escape, breaks too."""
    return _DECEPTIVE.sub(lambda found: ascii(found[0])[1:-1], line)


def quotation(text: str) -> str:
    """Another's words within a question, marked so that no line can pass for Byline's own."""
    return "\n".join(QUOTE + visible(line) for line in text.replace("\r\n", "\n").split("\n"))


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
