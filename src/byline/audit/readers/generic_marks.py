"""The marks of one response in an unknown format."""

import re
from typing import Any

from byline.audit.readers.guesses import DEEPEST, Guesses, Role, role_of
from byline.llm.fingerprints import Marks
from byline.llm.providers.wire import Json, text

_KIND_KEYS = ("type", "kind", "event")
_THINKING = re.compile(r"think|reason|thought", re.IGNORECASE)
_NOT_THINKING = re.compile(r"._?reason$|effort|level|token|budget|type|format", re.IGNORECASE)
_CALL_ID = re.compile(r"(call|toolu|tooluse)_[\w|-]{8,}")
_CONTENT = re.compile(
    r"content|text|message|parts|blocks|output|body|choices|calls|say|delta", re.IGNORECASE
)
_TOKENS = re.compile(r"token|usage\.(input|output|prompt|completion)", re.IGNORECASE)
_IN_A_CALL = re.compile(r"(call|tool|tool_?use|action)s?\.(output|result|response)$", re.IGNORECASE)
_HISTORY = ("messages", "history")
_BESIDE_A_SEAL = ("format", "tag", "scheme", "data", "payload", "blob")


class MarkCollector:
    """Collects one response's marks from a record of an unknown format."""

    def __init__(self, guesses: Guesses) -> None:
        self.marks = Marks()
        self.taken: set[tuple[str, str]] = set()  # Each field, and the path that it came from.
        self.has_content = False
        self._guesses = guesses

    @property
    def counts_tokens(self) -> bool:
        return any(map(_TOKENS.search, self.marks.fields))

    def take(self, node: Any, path: str, depth: int = 0) -> None:
        if depth < DEEPEST:
            for item in node if isinstance(node, list) else [node]:
                if isinstance(item, dict):
                    self._take_object(item, path, depth)

    def _take_object(self, node: Json, path: str, depth: int) -> None:
        kind = next((text(node[key]) for key in _KIND_KEYS if key in node), "")
        # Within a response, a block of the kind "tool" is a call.
        role = Role.PART if kind in ("tool", "function") else role_of(kind[:40])
        marks = self.marks
        if depth and role is Role.RESULT:
            return
        is_thought = bool(_THINKING.search(f"{kind} {path.rpartition('.')[2]}"))
        marks.take_usage(node)
        for key, value in node.items():
            inner, field = self._guesses.meaning(path, key)
            self.has_content |= bool(_CONTENT.search(key))
            if not value or field == "quoting" or key in _HISTORY or _IN_A_CALL.search(inner):
                continue
            if field == "call_id" or self._is_call(
                key, value, role is Role.PART and not is_thought
            ):
                for each in value if isinstance(value, list) else [value]:
                    marks.take_call_id(each)
                self.taken.add(("call_id", inner))
            elif field == "signature" or (is_thought and _is_sealed(key, value)):
                marks.signatures.append(value)
                self.taken.add(("signature", inner))
            elif is_thought and key == "summary":
                marks.summarises = True
            elif not isinstance(value, str):
                self.take(value, inner, depth + 1)
            elif key == "id" or field == "id":
                marks.ids.append(value)
            elif _THINKING.search(key) and not _NOT_THINKING.search(key):
                marks.thinks = True
            else:
                marks.thinks |= is_thought and key in ("text", "content")
        self.has_content |= marks.thinks or marks.summarises

    def _is_call(self, key: str, value: Any, in_a_call: bool) -> bool:
        if "call_id" in self._guesses.mapped or not isinstance(value, str):
            return False
        looks_so = key.lower().endswith(("id", "ref")) and _CALL_ID.fullmatch(value)
        return bool(looks_so) or (key == "id" and in_a_call)


def _is_sealed(key: str, value: Any) -> bool:
    if not isinstance(value, str) or " " in value:
        return False
    return key.lower() in _BESIDE_A_SEAL or "gAAAAA" in value[:60]
