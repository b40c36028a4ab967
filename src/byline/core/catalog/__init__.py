"""What Byline knows about hosts and models. The facts are in the data files beside this one."""

from byline.core.catalog.entries import (
    CatalogEntry,
    Dialect,
    LaneKind,
    Model,
    NameFamily,
    ReasoningStyle,
    Weights,
    default_local_ids,
    entries,
    families,
    family,
    find,
    hosted,
    is_closed,
    kinds,
    suggested,
)
from byline.core.catalog.prices import Price, list_price

__all__ = [
    "CatalogEntry",
    "Dialect",
    "LaneKind",
    "Model",
    "NameFamily",
    "Price",
    "ReasoningStyle",
    "Weights",
    "default_local_ids",
    "entries",
    "families",
    "family",
    "find",
    "hosted",
    "is_closed",
    "kinds",
    "list_price",
    "suggested",
]  # fmt: skip
