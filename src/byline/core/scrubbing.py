"""Taking secrets out of JSON. The caller knows the secrets; nothing here reads one."""

from collections.abc import Callable
from typing import Any


def scrub_json(value: Any, scrub: Callable[[str], str]) -> Any:
    """A copy of `value` with `scrub` applied to every string in it, the names of fields too."""
    if isinstance(value, dict):
        return {scrub(name): scrub_json(inner, scrub) for name, inner in value.items()}
    if isinstance(value, list):
        return [scrub_json(inner, scrub) for inner in value]
    return scrub(value) if isinstance(value, str) else value
