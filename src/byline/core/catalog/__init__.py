"""What Byline knows about hosts and models. The facts are in the TOML files beside this one."""

from byline.core.catalog.entries import (
    CatalogEntry,
    Dialect,
    LaneKind,
    Model,
    ReasoningStyle,
    Weights,
    default_local_ids,
    entries,
    family,
    find,
    is_closed,
    kinds,
)
from byline.core.catalog.prices import Price, list_price

__all__ = [
    "CatalogEntry",
    "Dialect",
    "LaneKind",
    "Model",
    "Price",
    "ReasoningStyle",
    "Weights",
    "default_local_ids",
    "entries",
    "family",
    "find",
    "is_closed",
    "kinds",
    "list_price",
]  # fmt: skip
