"""Reading and editing config.toml."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from byline.core.config.remote import require_own_proxy
from byline.core.config.rules import checked
from byline.core.config.settings import Settings
from byline.core.config.shape import WrongSetting, as_written, fit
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
    from byline.core.config.toml_edit import edited

    require_own_proxy("config.toml")
    with locked(path.with_name(".config.lock")):
        _parse(text := _read(path), path)
        for key, value in changes.items():
            text = edited(text, as_written(key, parse_toml(text), Settings), value)
        check(_parse(text, path))
        write_private(path, text.encode())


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
