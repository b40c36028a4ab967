"""What a model's name claims."""

import re
from collections.abc import Mapping, Sequence

from byline.llm.fingerprints.rules import Family

# Dates, Bedrock's "-v1:0", "[1m]" and "-200k" are no part of a version.
_SUFFIXES = re.compile(r"\d{4}-\d\d-\d\d|\d{4,}|-v\d+(:\d+)?|[\[:@].*|\d+[km]\b")


def last_part(name: str) -> str:
    """What stands before a slash is a lane or a dialect as often as it is a maker."""
    return name.lower().rpartition("/")[2]


def families_named(name: str, families: Mapping[str, Family]) -> set[str]:
    """There can be several, as for one model distilled into another. None, if it is opaque."""
    return {key for key, family in families.items() if re.search(family.names, last_part(name))}


def are_different_models(one: str, other: str, tiers: Sequence[str]) -> bool:
    """True only if that is sure: a model has many spellings, and aliases leave parts out."""
    (tier, version), (other_tier, other_version) = _parts(one, tiers), _parts(other, tiers)
    if not tier or not other_tier:
        return False
    return tier != other_tier or bool(version and other_version and version != other_version)


def _parts(name: str, tiers: Sequence[str]) -> tuple[str | None, str]:
    bare = _SUFFIXES.sub("", last_part(name))
    tier = next((tier for tier in tiers if tier in bare), None)
    number = r"(\d{1,2})(?:[._-](\d)(?!\d))?"
    found = re.search(rf"{tier}[_-]?{number}", bare) or re.search(rf"{number}[_-]{tier}", bare)
    if not found:
        return tier, ""
    return tier, (found[1] + (found[2] or "")).ljust(2, "0")  # 4 is 4.0, and 45 is 4.5.
