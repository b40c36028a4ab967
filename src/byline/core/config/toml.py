"""Parsing a TOML file that a user wrote."""

import tomllib
from pathlib import Path
from typing import Any

from byline.core.system.files import decode_text

_DEEPEST = 50  # Far beyond any setting, and far within what recursive code can walk.
_TOO_DEEP = f"Tables or lists are nested more than {_DEEPEST} deep."


class UnreadableToml(ValueError):
    """The text may be sound TOML, but is beyond what can be read."""


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `tomllib.TOMLDecodeError` or `UnreadableToml`, and nothing else."""
    try:
        parsed = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise
    except RecursionError:
        raise UnreadableToml(_TOO_DEEP) from None
    except ValueError:  # Python's limit on the digits of an integer.
        raise UnreadableToml("A number has thousands of digits.") from None
    _check_depth(parsed)
    return parsed


def _check_depth(parsed: dict[str, Any]) -> None:
    """A dotted name nests tables to any depth without troubling the parser."""
    level: list[Any] = [parsed]
    for _ in range(_DEEPEST + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                below += value.values()
            elif isinstance(value, list):
                below += value
        level = below
    if level:
        raise UnreadableToml(_TOO_DEEP)


def written_setting(config: Path, *key: str) -> str:
    """One setting as the file has it now, or nothing. For secrets, which loading leaves out."""
    try:
        found: Any = parse_toml(decode_text(config.read_bytes()))
        for name in key:
            found = {written.lower(): it for written, it in found.items()}[name]
    except (FileNotFoundError, ValueError, KeyError, AttributeError):
        return ""
    return str(found)
