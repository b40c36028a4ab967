"""The ids under which a history's tool calls go to a target."""

import hashlib
import re
from collections import Counter

from byline.llm.providers import Target

_PORTABLE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PORTABLE_IN_CHAT = re.compile(r"[A-Za-z0-9_-]{1,40}")
_MISTRALS = re.compile(r"[A-Za-z0-9]{9}")


class CallIds:
    """Each id depends only on those before it, so a growing history keeps them."""

    def __init__(self, target: Target, changes: Counter[str]) -> None:
        self._target = target
        self._changes = changes
        self._sent: set[str] = set()

    def copy(self, changes: Counter[str]) -> "CallIds":
        ids = CallIds(self._target, changes)
        ids._sent = self._sent.copy()
        return ids

    def assign(self, call_id: str, foreign: bool) -> str:
        dialect, is_strict = self._target.kind.dialect, self._target.has_strict_history
        if dialect == "gemini":  # These only pair calls with results, and are never sent.
            self._sent.add(call_id := str(len(self._sent)))
            return call_id
        # A Chat model gets its own ids back as they were: Kimi repeats them, and expects that.
        as_it_is = dialect == "chat" and not foreign and not is_strict
        # Any server may have a Mistral behind any name, and every host takes Mistral's form.
        is_short = is_strict or (dialect == "chat" and self._target.kind.open_ended)
        usual = _PORTABLE_IN_CHAT if dialect == "chat" else _PORTABLE
        form = _MISTRALS if is_short else usual
        if not as_it_is and (call_id in self._sent or not form.fullmatch(call_id)):
            digest = hashlib.sha256(f"{len(self._sent)} {call_id}".encode()).hexdigest()
            call_id = digest[:9] if is_short else f"call_{digest[:24]}"
            self._changes["renamed a tool call's id"] += 1
        self._sent.add(call_id)
        return call_id
