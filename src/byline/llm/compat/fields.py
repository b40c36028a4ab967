"""Reading a client's JSON: errors name their field, and unread fields are tracked."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from byline.core.conversation import ModelError
from byline.llm.providers.wire import Json, loads

T = TypeVar("T")
# An object's path, its JSON and the keys that were read. A `Fields` here would make a cycle, which
# keeps a whole request in memory until the collector runs.
_Use = tuple[str, Json, set[str]]

MAX_DEPTH = 100
MAX_CONTAINERS = 200_000
_INDEX = re.compile(r"\[\d+\]")
_TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep."
_TOO_MANY = f"The body has over {MAX_CONTAINERS:,} objects and lists."


def wrong(path: str, problem: str) -> ModelError:
    return ModelError("bad_request", f"{path}: {problem}", detail={"param": path})


def parse(data: bytes) -> Json:
    count_brackets(data)
    try:
        body = msgspec.json.decode(data)
    except RecursionError:
        raise ModelError("bad_request", _TOO_DEEP) from None
    except ValueError as error:
        try:
            body = loads(data)  # JavaScript writes half a surrogate pair when it cuts a string.
        except ModelError:
            raise ModelError("bad_request", f"The body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise ModelError("bad_request", "The body must be a JSON object.")
    count_containers([body])
    return body


def count_brackets(data: bytes) -> None:
    """A loose bound, since brackets in strings count too, but one that precedes the parsing."""
    most = 10 * MAX_CONTAINERS
    if len(data) > most and data.count(b"{") + data.count(b"[") > most:
        raise ModelError("bad_request", _TOO_MANY)


def count_containers(level: list[Any], depth: int = 0, seen: int = 0) -> int:
    """`seen` and the objects and lists inside those of `level`, if the limits allow them."""
    for _ in range(depth, MAX_DEPTH):
        level = [
            inner
            for value in level
            for inner in (value.values() if type(value) is dict else value)
            if type(inner) is dict or type(inner) is list
        ]
        if (seen := seen + len(level)) > MAX_CONTAINERS:
            raise ModelError("bad_request", _TOO_MANY)
        if not level:
            return seen
    raise ModelError("bad_request", _TOO_DEEP)


class Fields:
    """An object in a request. A null counts as absent."""

    __slots__ = ("_all", "_read", "path", "raw")

    def __init__(self, raw: Any, path: str = "", all_fields: list[_Use] | None = None) -> None:
        if not isinstance(raw, dict):
            raise wrong(path, "must be an object")
        self.raw: Json = raw
        self.path = path
        self._read: set[str] = set()
        self._all = [] if all_fields is None else all_fields
        self._all.append((path, raw, self._read))

    def at(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def skip(self, *keys: str) -> None:
        """Marks keys as read, so they are not reported as left out. With no keys, marks all."""
        self._read.update(keys or self.raw)

    def need(self, key: str) -> None:
        if self.raw.get(key) is None:
            raise wrong(self.at(key), "is required")

    def text(self, key: str) -> str:
        if type(value := self.raw.get(key)) is str:
            self._read.add(key)
            return value
        return self._get(key, str, "a string") or ""

    def name(self, key: str) -> str:
        if not (value := self.text(key)):
            raise wrong(self.at(key), "is required")
        return value

    def one_of(self, key: str, *allowed: T) -> T:
        for choice in allowed:
            if choice == self.raw.get(key):
                self._read.add(key)
                return choice
        raise wrong(self.at(key), f"must be one of {', '.join(map(str, allowed))}")

    def flag(self, key: str, default: bool = False) -> bool:
        value = self._get(key, bool, "true or false")
        return default if value is None else value

    def count(self, key: str) -> int | None:
        value = self.number(key)
        if value is not None and not (0 <= value < 2**31 and value == int(value)):
            raise wrong(self.at(key), "must be a whole number, and not a negative one")
        return None if value is None else int(value)

    def number(self, key: str) -> float | None:
        self._read.add(key)
        if (value := self.raw.get(key)) is not None and type(value) not in (int, float):
            raise wrong(self.at(key), "must be a number")
        return value

    def strings(self, key: str) -> list[str]:
        self.skip(key)
        if (value := self.raw.get(key)) is None:
            return []
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in values):
            raise wrong(self.at(key), "must be a list of strings")
        return values

    def whole(self, key: str) -> Json | None:
        """An object that is passed on without being looked into, such as a schema."""
        return self._get(key, dict, "an object")

    def listed(self, key: str) -> list[Any]:
        return self._get(key, list, "a list") or []

    def child(self, key: str) -> "Fields":
        return Fields(self.whole(key) or {}, self.at(key), self._all)

    def children(self, key: str, or_text: str | None = None) -> list["Fields"]:
        """With `or_text`, a string is taken too, as one child of that type."""
        items: Any = self.raw.get(key)
        if or_text and isinstance(items, str):
            self.skip(key)
            items = [{"type": or_text, "text": items}]
        else:
            items = self._get(key, list, "a string or a list" if or_text else "a list") or []
        return [Fields(item, f"{self.at(key)}[{n}]", self._all) for n, item in enumerate(items)]

    def _get(self, key: str, kind: type[T], described: str) -> T | None:
        self._read.add(key)
        if (value := self.raw.get(key)) is not None and not isinstance(value, kind):
            raise wrong(self.at(key), f"must be {described}")
        return value


def unread(roots: Iterable[Fields]) -> list[str]:
    """The fields that were set in these or below, and that nothing has asked for."""
    return [
        _INDEX.sub("", f"{path}.{key}" if path else key)
        for root in roots
        for path, raw, read in root._all
        if not read.issuperset(raw)
        for key, value in raw.items()
        if key not in read and value not in (None, "", [])
    ]
