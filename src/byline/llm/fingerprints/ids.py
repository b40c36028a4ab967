"""Ids whose inner structure says more than a pattern can. Any other is given back as it is."""

import string
from contextlib import suppress

from byline.llm.fingerprints.envelopes import from_base64, varint

_RECENT = range(1_700_000_000, 2_000_000_000)  # From 2023 to 2033.
_BASE_62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
_OPENAIS_EPOCH = 1_576_800_000
_SLACK_SECONDS = 600


def for_matching(written: str, created: float) -> str:
    """The id as the rules should see it. `created` is the reply's own time, or 0."""
    if 19 <= len(written) <= 24 and _is_googles(from_base64(written)):
        return "<time and three numbers>"
    if created and len(written) == 38 and may_hold_time(written):
        seconds = sum(_BASE_62.find(c) * 62**n for n, c in enumerate(reversed(written[9:14])))
        if abs(_OPENAIS_EPOCH + seconds - created) < _SLACK_SECONDS:
            return "<chatcmpl- and its own time>"
    return written


def may_hold_time(written: str) -> bool:
    """Whether the id is of a kind that is checked against the time of its reply."""
    return written.startswith("chatcmpl-")


def _is_googles(data: bytes) -> bool:
    """It has no prefix, but is a time, its microseconds, and two more numbers."""
    with suppress(IndexError):
        microseconds, at = varint(data, 4)
        _, end = varint(data, varint(data, at)[1])
        is_recent = int.from_bytes(data[:4], "little") in _RECENT
        return is_recent and microseconds < 10**6 and end == len(data)
    return False
