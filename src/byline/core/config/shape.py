"""Fitting parsed TOML to the settings' types, with complaints that name the key and the fix.

Values are never quoted back, since a misplaced one may be a key.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect as types

from byline.core.errors import did_you_mean

Key = tuple[str, ...]
T = TypeVar("T")

# It takes milliseconds, and the daemon reads its settings several times a second.
_type_info: Callable[[Any], types.Type] = cache(types.type_info)


class WrongSetting(Exception):
    """A setting is wrong. The message starts with its dotted key."""

    def __init__(self, key: Key, problem: str) -> None:
        dotted = ".".join(part if re.fullmatch(r"[\w-]+", part) else f'"{part}"' for part in key)
        super().__init__(f"{dotted} {problem}")


def fit(value: object, shape: type[T]) -> T:
    return msgspec.convert(_fit(value, _type_info(shape), ()), shape)


def as_written(key: Key, parsed: dict[str, Any], shape: type) -> Key:
    """`key` as the file spells it, which may be in capitals, or with - in a field's name."""
    names: list[str] = []
    level: Any = parsed
    info: types.Type | None = _type_info(shape)
    for name in key:
        info = info.types[0] if isinstance(info, types.UnionType) else info
        table = level if isinstance(level, dict) else {}
        if isinstance(info, types.StructType):
            spellings = {it.lower().replace("-", "_"): it for it in table}
            info = next((it.type for it in info.fields if it.name == name), None)
        else:
            spellings = {it.lower(): it for it in table}
            info = info.value_type if isinstance(info, types.DictType) else None
        names.append(name if name in table else spellings.get(name.lower(), name))
        level = table.get(names[-1])
    return tuple(names)


def _fit(value: Any, shape: types.Type, key: Key) -> Any:
    match shape:
        case types.UnionType():  # Always "X or None", and TOML has no None.
            return _fit(value, shape.types[0], key)
        case types.StructType() | types.DictType() if not isinstance(value, dict):
            raise WrongSetting(key, "must be a table, which starts with its name in [brackets].")
        case types.StructType():
            return _fit_table(value, shape, key)
        case types.DictType():
            return {
                name: _fit(item, shape.value_type, (*key, name)) for name, item in value.items()
            }
        case types.VarTupleType():
            if isinstance(shape.item_type, types.StructType) and isinstance(value, dict):
                raise WrongSetting(
                    key, "is a list of tables, so each starts with [[double brackets]]."
                )
            items = value if isinstance(value, list) else [value]
            return [_fit(item, shape.item_type, (*key, str(n))) for n, item in enumerate(items, 1)]
        case types.LiteralType():
            for choice in shape.values:
                if str(choice).lower() == str(value).lower():
                    return choice
            raise WrongSetting(key, f"must be one of: {', '.join(map(str, shape.values))}.")
        case types.BoolType() if not isinstance(value, bool):
            raise WrongSetting(key, "must be true or false, without quotes.")
        case types.StrType():
            if not isinstance(value, str) or not value.strip():
                raise WrongSetting(key, "must be some text in quotes.")
            return value.strip()
        case types.IntType() | types.FloatType():
            _check_number(value, shape, key)
    return value


def _fit_table(table: dict[str, Any], shape: types.StructType, key: Key) -> dict[str, Any]:
    fields = {field.name: field for field in shape.fields}
    fitted = {}
    for written, value in table.items():
        name = written.lower().replace("-", "_")
        if name not in fields:
            raise WrongSetting(
                (*key, written), f"is not a setting.{_advice(name, key, list(fields))}"
            )
        if name in fitted:
            raise WrongSetting((*key, written), "is set twice. Remove one.")
        fitted[name] = _fit(value, fields[name].type, (*key, written))
    for name, field in fields.items():
        if field.required and name not in fitted:
            raise WrongSetting((*key, name), "is missing. Add it.")
    return fitted


def _advice(name: str, table: Key, known: list[str]) -> str:
    if name in ("key", "api_key", "apikey", "token"):
        is_temporal = table == ("temporal",)
        way = (
            "api_key_file, or api_key_env" if is_temporal else "`byline keys set LANE`, or key_env"
        )
        return f" Keys do not belong in this file: use {way}."
    if name == "model" and not table:
        return ' To choose a model, write default = "LANE/ID".'
    if table[:1] == ("models",) and len(table) == 2 and "/" not in table[1]:
        return f' Name a model in quotes, as in [models."{table[1]}/{name}"].'
    if name == "default" and table:
        return " Move it above the first [table]."
    return did_you_mean(name, known) or f" Those that go here are: {', '.join(known)}."


def _check_number(value: Any, shape: types.IntType | types.FloatType, key: Key) -> None:
    whole = isinstance(shape, types.IntType)
    if type(value) not in ((int,) if whole else (int, float)):
        without = "a decimal point" if isinstance(value, float) else "quotes"
        number = "a whole number" if whole else "a number"
        raise WrongSetting(key, f"must be {number}, without {without}.")
    if shape.gt is not None and not value > shape.gt:
        raise WrongSetting(key, f"must be more than {shape.gt:,}.")
    if shape.ge is not None and not value >= shape.ge:
        raise WrongSetting(key, f"must be at least {shape.ge:,}.")
    if shape.le is not None and not value <= shape.le:
        raise WrongSetting(key, f"must be at most {shape.le:,.0f}.")
