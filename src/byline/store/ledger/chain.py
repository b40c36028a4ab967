"""The hash chain over a writer's ledger rows. The recipe is a storage format."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from byline.core import ascii_json

Row = Mapping[Any, Any]

# Error text can quote a conversation, so it must be possible to delete it.
_UNHASHED = ("hash", "error")
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr)


def row_hash(previous: str, row: Row) -> str:
    # Nulls are left out, so that adding a column changes no hash.
    fields = {str(k): v for k, v in row.items() if v is not None and k not in _UNHASHED}
    return _hash(previous, _CANONICAL.encode(fields))


def new_row_hash(previous: str, row: dict[str, Any]) -> str:
    """The same, and quicker, for a row without nulls. Checks use the other, and so check this."""
    cost = row.get("cost")
    if "error" in row or (cost and not 1e-4 <= cost < 1e16):  # Such a cost has an exponent.
        return row_hash(previous, row)
    return _hash(previous, ascii_json.canonical(row))


def _hash(previous: str, canonical: str) -> str:
    return hashlib.sha256(f"{previous}\n{canonical}".encode()).hexdigest()


def problems_in(
    rows: Iterable[Row], length: int, head: str, pruned: int, anchor: str
) -> Iterator[str]:
    """What is wrong with a chain whose writer says that it has `length` rows and ends in `head`.

    Its first `pruned` rows have been removed, and the last of those had the hash `anchor`.
    """
    previous, seen = anchor, pruned
    for row in rows:
        if row["seq"] != seen + 1:
            yield f"a row is missing or out of place after row {seen}"
        elif row["hash"] != row_hash(previous, row):
            yield f"row {row['seq']} (receipt {row['receipt']}) was changed"
        previous = row["hash"]
        seen = row["seq"] if isinstance(row["seq"], int) else seen + 1
    if not seen:
        yield "it has no rows"
    elif seen != length:
        yield f"it ends at row {seen}, but {length} were written"
    elif previous != head:
        yield "its last row is not the one that was written"
