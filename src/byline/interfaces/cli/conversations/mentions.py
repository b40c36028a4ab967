"""Finding the files that a message names with `@`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from byline.core.system.files import expand

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_START = re.compile(r"(?<![^\s(\[])@(?=\S)")  # Not the @ of an e-mail address.
_QUOTED = re.compile(r"""(["'])(.+?)\1""")
_MOST_WORDS = 8


def mentioned_files(typed: str, workspace: Path) -> list[Path]:
    """Only files that exist, so a decorator or a handle stays plain text."""
    text, found = _CODE.sub(" ", typed), []
    for mark in _START.finditer(text):
        paths = (workspace / expand(name) for name in _readings(text[mark.end() :]))
        if path := next(filter(os.path.isfile, paths), None):
            found.append(path)
    return list(dict.fromkeys(found))


def as_mention(name: str) -> str:
    return f'@"{name}"' if re.search(r"\s", name) else f"@{name}"


def unquoted(typed: str) -> list[str]:
    """A file that is dragged into a terminal comes in quotes, or with its spaces escaped."""
    return [typed, typed.strip("'\""), re.sub(r"\\(.)", r"\1", typed)]


def _readings(rest: str) -> Iterator[str]:
    """The names that the text after an `@` may begin with, the longest first."""
    if quoted := _QUOTED.match(rest):
        yield quoted[2]
        return
    words = rest.partition("\n")[0].split(" ")[:_MOST_WORDS]
    for count in range(len(words), 0, -1):
        name = " ".join(words[:count])
        yield from unquoted(name)
        yield from unquoted(re.sub(r"(?:'s)?[.,;:!?)\]]*$", "", name))
