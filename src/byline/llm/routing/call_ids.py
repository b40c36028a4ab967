"""The ids under which a history's tool calls go to a target."""

import hashlib
import re
from collections import Counter

from byline.core.catalog import Dialect

_PORTABLE = re.compile(r"[A-Za-z0-9_-]+")


class CallIds:
    """Each id depends only on those before it, so a growing history keeps them."""

    def __init__(self, dialect: Dialect, changes: Counter[str]) -> None:
        self._dialect = dialect
        self._changes = changes
        self._sent: set[str] = set()

    def assign(self, call_id: str, foreign: bool) -> str:
        if self._dialect == "gemini":  # These only pair calls with results, and are never sent.
            self._sent.add(call_id := str(len(self._sent)))
            return call_id
        # A Chat model gets its own ids back as they were: Kimi repeats them, and expects that.
        as_it_is = self._dialect == "chat" and not foreign
        longest = 40 if self._dialect == "chat" else 64
        fits = len(call_id) <= longest and _PORTABLE.fullmatch(call_id)
        if not as_it_is and (call_id in self._sent or not fits):
            digest = hashlib.sha256(f"{len(self._sent)} {call_id}".encode()).hexdigest()
            call_id = f"call_{digest[:24]}"
            self._changes["renamed a tool call's id"] += 1
        self._sent.add(call_id)
        return call_id
