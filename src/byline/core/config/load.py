"""Reading and editing config.toml."""

import tomllib
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from byline.core.config.remote import require_own_proxy
from byline.core.config.rules import checked
from byline.core.config.settings import Settings
from byline.core.config.shape import WrongSetting, fit
from byline.core.config.toml import UnreadableToml, parse_toml
from byline.core.errors import UsageError
from byline.core.system.files import decode_text, locked, write_private


def load_settings(path: Path) -> Settings:
    return _parse(_read(path), path)


def _parse(text: str, path: Path) -> Settings:
    try:
        return checked(fit(parse_toml(text), Settings), path.parent)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. {_advice(str(error))}") from None
    except (WrongSetting, UnreadableToml) as error:
        raise UsageError(f"{path}: {error}") from None


def set_default(path: Path, model: str) -> None:
    change_settings(path, {("default",): model})


def change_settings(
    path: Path, changes: Mapping[Any, object], check: Callable[[Settings], object] = id
) -> None:
    """Each key is a tuple of names, and None removes it. Comments and line ends are kept.

    Nothing is written unless the settings are sound both before and after.
    """
    import tomlkit

    require_own_proxy("config.toml")
    with locked(path.with_name(".config.lock")):
        _parse(before := _read(path), path)
        document = tomlkit.parse(before.replace("\r\n", "\n"))
        for key, value in changes.items():
            _put(document, key, value)
        check(_parse(after := tomlkit.dumps(document), path))
        write_private(path, (after.replace("\n", "\r\n") if "\r\n" in before else after).encode())


def _put(table: Any, key: tuple[str, ...], value: object) -> None:
    name = next((written for written in table if written.lower() == key[0]), key[0])
    if len(key) == 1 and value is None:
        table.pop(name, None)
    elif len(key) == 1:
        table[name] = value
    elif name in table:
        _put(table[name], key[1:], value)
    elif value is not None:
        table[name] = reduce(lambda inner, outer: {outer: inner}, reversed(key[1:]), value)


def _advice(complaint: str) -> str:
    if "twice" in complaint or "overwrite" in complaint:
        return "It is there twice: merge the two, or remove one."
    return (
        "true and false are in lower case. Text goes in straight quotes, and so does a name with "
        'a / or a dot in it, as in [models."work/special"].'
    )


def _read(path: Path) -> str:
    try:
        return decode_text(path.read_bytes())
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None
