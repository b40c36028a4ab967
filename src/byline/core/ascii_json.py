"""What `json.dumps` writes, in a fraction of its time if the value is all ASCII, as most are.

The one difference is a float that Python would write with an exponent, or that is not finite.
"""

import json
from typing import Literal

import msgspec


def spaced(value: object) -> str:
    written = _if_ascii(value, None)
    return msgspec.json.format(written, indent=0) if written else json.dumps(value)


def canonical(value: object) -> str:
    """Without spaces, and with sorted keys."""
    return _if_ascii(value, "sorted") or json.dumps(value, sort_keys=True, separators=(",", ":"))


def _if_ascii(value: object, order: Literal["sorted"] | None) -> str | None:
    try:
        written = msgspec.json.encode(value, order=order)
    except UnicodeEncodeError:  # Half a surrogate pair.
        return None
    return written.decode() if written.isascii() and b"\x7f" not in written else None
