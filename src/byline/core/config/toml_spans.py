"""Where each table, value and comment lies in a text that is known to be valid TOML."""

import re
import tomllib
from dataclasses import dataclass, field

Key = tuple[str, ...]

_STRING = (
    r'"""(?:\\.|[^\\])*?"{3,5}'
    r"|'''.*?'{3,5}"
    r'|"(?:\\.|[^"\\])*"'
    r"|'[^']*'"
)
_NAME = rf"[ \t]*(?:{_STRING}|[\w-]+)[ \t]*"
_KEY = re.compile(rf"{_NAME}(?:\.{_NAME})*", re.DOTALL)
_SCALAR = re.compile(rf"{_STRING}|[^,\]}}#\r\n]*[^,\]}}#\s]", re.DOTALL)
_GAP = re.compile(r"(?:[\s,]|#[^\n]*)*")
_EQUALS = re.compile(r"=[ \t]*")
_REST_OF_LINE = re.compile(r"[^\n]*\n?")
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(#[^\r\n]*)", re.DOTALL)


@dataclass
class Value:
    """A value, with the name before it if it has one."""

    key: Key  # From the top of the file. An array's items have the array's.
    start: int  # Of its name.
    value_start: int
    end: int
    items: "list[Value]" = field(default_factory=list)  # Of an array or an inline table.


@dataclass
class Statement:
    """The whole lines of a header or an assignment."""

    table: Key
    start: int
    end: int
    value: Value | None  # None for a header.

    @property
    def key(self) -> Key:
        return self.value.key if self.value else self.table


def statements(text: str) -> list[Statement]:
    found: list[Statement] = []
    table: Key = ()
    at = 0
    while (at := _after(_GAP, text, at)) < len(text):
        start, value = text.rfind("\n", 0, at) + 1, None
        if text[at] == "[":
            table, at = _key(text, at + (2 if text.startswith("[[", at) else 1))
        else:
            value = _assignment(text, at, table)
            at = value.end
        at = _after(_REST_OF_LINE, text, at)
        found.append(Statement(table, start, at, value))
    return found


def comments(piece: str) -> list[str]:
    """`piece` must not begin within a string."""
    return [it for it in _STRING_OR_COMMENT.findall(piece) if it]


def _assignment(text: str, start: int, table: Key) -> Value:
    names, at = _key(text, start)
    return _value(text, start, _after(_EQUALS, text, at), table + names)


def _value(text: str, start: int, value_start: int, key: Key) -> Value:
    if (opening := text[value_start]) not in "[{":
        return Value(key, start, value_start, _after(_SCALAR, text, value_start))
    items, at = [], value_start + 1
    while text[at := _after(_GAP, text, at)] not in "]}":
        items.append(_value(text, at, at, key) if opening == "[" else _assignment(text, at, key))
        at = items[-1].end
    return Value(key, start, value_start, at + 1, items)


def _key(text: str, start: int) -> tuple[Key, int]:
    end = _after(_KEY, text, start)
    names, level = [], tomllib.loads(f"{text[start:end]} = 0")
    while level:
        ((name, level),) = level.items()
        names.append(name)
    return tuple(names), end


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    assert found, "The text is valid TOML."
    return found.end()
