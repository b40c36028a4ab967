"""The YAML at the top of a SKILL.md, read as people really write it."""

import re

from byline.core.errors import BylineError

_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_LONGEST = 20_000


def split(text: str) -> tuple[str, str]:
    """The front matter and the body."""
    if not (match := _FRONT.match(text)):
        raise BylineError("It must start with a name and a description between two lines of ---.")
    return match[1], text[match.end() :].strip()


def fields(front: str, *keys: str) -> list[str]:
    """The value of each key, on one line. It is empty if the key is missing."""
    import yaml

    if len(front) > _LONGEST:
        raise BylineError(f"Its front matter is over {_LONGEST:,} characters.")
    try:
        parsed = yaml.load(front, yaml.BaseLoader)  # Only strings, so `name: no` is not False.
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        parsed = None
    values = [parsed.get(key) if isinstance(parsed, dict) else None for key in keys]
    texts = [
        v if isinstance(v, str) else _loose(front, k) for k, v in zip(keys, values, strict=True)
    ]
    return [" ".join(text.encode(errors="replace").decode().split()) for text in texts]


def _loose(front: str, key: str) -> str:
    """A value that is not a YAML string, most often because of a colon in it."""
    match = re.search(rf"(?im)^{key}[ \t]*:[ \t]*(?:[>|][+-]?$)?(.*(?:\n+[ \t].*)*)", front)
    return re.sub(r"""(?s)^(["'])(.*)\1$""", r"\2", match[1].strip()) if match else ""
