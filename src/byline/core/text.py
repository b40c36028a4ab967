"""Small helpers for wording text and checking its form."""

import math
import re

NAME_RULE = "up to 64 letters, digits, dots, - and _"  # What `is_valid_name` allows, in words.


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
    return bool(re.fullmatch(r"[!-~]+", secret))
