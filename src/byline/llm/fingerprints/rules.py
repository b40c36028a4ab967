"""The shape of fingerprints.toml, which explains each field."""

from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec
from msgspec import Struct, field

Place = Literal["id", "call_id", "signature", "framing", "tag", "field", "header"]
Strength = Literal["weak", "fair", "strong"]


class Family(Struct, frozen=True):
    """A family of models, with the patterns of its names and ids."""

    names: str
    ids: str | None = None
    tiers: tuple[str, ...] = ()
    shows_all: str | None = None
    cannot_tell: str | None = None


class Signal(Struct, frozen=True, cache_hash=True):
    """A pattern in a response that points to a family or a host."""

    place: Place
    pattern: str
    says: str
    family: str | None = None
    host: str | None = None
    strength: Strength = "weak"
    contradicts: str | None = None
    shared_with: tuple[str, ...] = ()


class Rules(Struct, frozen=True):
    """A set of fingerprint rules, built in or the user's own."""

    families: dict[str, Family] = field(default_factory=dict)
    endpoints: dict[str, str] = field(default_factory=dict)
    signals: tuple[Signal, ...] = ()

    def over(self, base: "Rules") -> "Rules":
        """These rules first, and then those of `base` that they do not replace."""
        return Rules(
            base.families | self.families,
            base.endpoints | self.endpoints,
            self.signals + base.signals,
        )


@cache
def built_in() -> Rules:
    written = files("byline.llm.fingerprints").joinpath("fingerprints.toml").read_bytes()
    return msgspec.toml.decode(written, type=Rules)
