"""Changing one setting in a TOML text, and leaving every other line and every comment in place.

tomlkit only spells values here. Its documents give a comment to the table above it, and so lose
the next table's comments with a removed one.
"""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import tomlkit

from byline.core.config.toml_spans import Key, Statement, Value, comments, statements
from byline.core.errors import UsageError


def edited(text: str, key: Key, value: object) -> str:
    """None removes the key. The comments of whatever is removed stay, on lines of their own."""
    old = _at(tomllib.loads(text), key)
    if _same(old, value):
        return text
    if value is None:
        return _removed(text, key)
    written = next((it for it in _values(text) if it.key == key), None)
    if isinstance(old, dict) and isinstance(value, Mapping) and value:
        in_place = [*(it for it in old if it in value), *(it for it in value if it not in old)]
        if not written or in_place == [*value]:  # An inline table takes the order that is given.
            for name in [*value, *(it for it in old if it not in value)]:
                text = edited(text, (*key, name), value.get(name))
            return text
    if written:
        return _replaced(text, written, value)
    for candidate in _insertions(_removed(text, key), key, value):
        with suppress(tomllib.TOMLDecodeError):
            if _same(_at(tomllib.loads(candidate), key), value):
                return candidate
    raise UsageError(f"{_dotted(key)} cannot be given that value.")


def _removed(text: str, key: Key) -> str:
    for it in reversed(statements(text)):
        if _is_within(it.key, key):
            kept = _lines(text, comments(text[it.start : it.end]))
            text = text[: it.start] + kept + text[it.end :]
    while found := next(_inline_entries(text, key), None):
        siblings, place = found
        start, end = siblings[place].start, siblings[place].end
        if place + 1 < len(siblings):
            end = siblings[place + 1].start
        elif place:
            start = siblings[place - 1].end
        text = _spliced(text, start, end, "")
    return text


def _inline_entries(text: str, key: Key) -> Iterator[tuple[list[Value], int]]:
    for table in _values(text):
        if text[table.value_start] == "{":
            yield from (
                (table.items, n) for n, it in enumerate(table.items) if _is_within(it.key, key)
            )


def _replaced(text: str, old: Value, value: object) -> str:
    written = text[old.value_start : old.end]
    if isinstance(value, list | tuple) and written[0] == "[" and "\n" in written:
        return text[: old.value_start] + _long_array(text, old, [*value]) + text[old.end :]
    return _spliced(text, old.value_start, old.end, _spelt(value))


def _long_array(text: str, old: Value, values: list[object]) -> str:
    """One item to a line. An item that stays keeps its spelling, and the comments around it."""
    rows = [[f"{_spelt(it)},"] for it in values]
    unmatched = list(range(len(values)))
    ends = [*(it.start for it in old.items), old.end]
    waiting = comments(text[old.value_start : ends[0]])
    for item, end in zip(old.items, ends[1:], strict=True):
        written = text[item.start : item.end]
        same_line, _, below = text[item.end : end].partition("\n")
        meant = tomllib.loads(f"it = {written}")["it"]
        if (place := next((n for n in unmatched if _same(meant, values[n])), None)) is None:
            waiting += comments(written + same_line)
        else:
            unmatched.remove(place)
            rows[place], waiting = [*waiting, "  ".join([f"{written},", *comments(same_line)])], []
        waiting += comments(below)
    lines = [f"  {line}" for row in (*rows, waiting) for line in row]
    return _lines(text, ["[", *lines]) + "]"


def _insertions(text: str, key: Key, value: object) -> Iterator[str]:
    """Ways to add it, the tidiest first. Which are valid depends on how its tables were made."""
    holders = [it for it in _values(text) if _is_within(key, it.key)]
    if holders and text[(table := holders[-1]).value_start] == "{":
        entry = f"{_dotted(key[len(table.key) :])} = {_spelt(value)}"
        if table.items:
            yield _spliced(text, table.items[-1].end, table.items[-1].end, f", {entry}")
        else:
            yield _spliced(text, table.value_start, table.end, f"{{ {entry} }}")
        return
    is_table = isinstance(value, Mapping)
    above = [it for it in statements(text) if it.table == key[: len(it.table)] != key]

    def after(it: Statement) -> str:
        line = f"{_dotted(key[len(it.table) :])} = {_spelt(value)}"
        return _ended(text[: it.end], text) + _lines(text, [line]) + text[it.end :]

    beside = [it for it in above if it.table == key[:-1]]
    if beside and (len(key) > 2 or not is_table):
        yield after(beside[-1])
    # Its table may be made of dotted keys, and then cannot be given a header.
    dotted = [it for it in above if it.value and it.key[:-1] and _is_within(it.key[:-1], key[:-1])]
    if len(key) > 1:
        yield from (after(it) for it in reversed(dotted) if len(it.table) < len(key) - 1)
    if len(key) == 1 and not is_table:
        yield _lines(text, [f"{_dotted(key)} = {_spelt(value)}", *([""] if text else [])]) + text
        return
    header, entries = (key, value) if isinstance(value, Mapping) else (key[:-1], {key[-1]: value})
    lines = [f"[{_dotted(header)}]", *_entries(entries)]
    gap = [""] if text.strip() and text.splitlines()[-1].strip() else []
    yield _ended(text, text) + _lines(text, [*gap, *lines])


def _spliced(text: str, start: int, end: int, new: str) -> str:
    """Comments within the part that is replaced go above its statement."""
    line = next(it.start for it in statements(text) if it.start <= start < it.end)
    kept = _lines(text, comments(text[start:end]))
    return text[:line] + kept + text[line:start] + new + text[end:]


def _values(text: str) -> Iterator[Value]:
    """Each one that has a name, with an inline table before what it holds."""

    def within(value: Value) -> Iterator[Value]:
        yield value
        for item in value.items if text[value.value_start] == "{" else ():
            yield from within(item)

    return (value for it in statements(text) if it.value for value in within(it.value))


def _spelt(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_entries(value))} }}" if value else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelt, value))}]"
    return str(tomlkit.item(value).as_string())


def _entries(table: Mapping[str, object]) -> list[str]:
    return [f"{_dotted((name,))} = {_spelt(it)}" for name, it in table.items() if it is not None]


def _dotted(key: Key) -> str:
    return ".".join(tomlkit.key(name).as_string() for name in key)


def _same(old: object, new: object) -> bool:
    if isinstance(old, dict) and isinstance(new, Mapping):
        given = {name: it for name, it in new.items() if it is not None}
        return [*old] == [*given] and all(_same(old[name], it) for name, it in given.items())
    if isinstance(old, list) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    return old == new and isinstance(old, bool) == isinstance(new, bool)


def _at(data: Any, key: Key) -> object:
    for name in key:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def _is_within(key: Key, table: Key) -> bool:
    return key[: len(table)] == table


def _lines(text: str, lines: list[str]) -> str:
    """With the line ends that `text` has."""
    return "".join(line + ("\r\n" if "\r\n" in text else "\n") for line in lines)


def _ended(piece: str, text: str) -> str:
    return piece if not piece or piece.endswith("\n") else piece + _lines(text, [""])
