"""The modes, models and commands that an editor offers in its menus. No I/O."""

from collections.abc import Mapping

from acp import schema

from byline.core.errors import UsageError
from byline.core.mode import Mode
from byline.server.schemas import SessionDetail

ConfigOption = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean

DEFAULT_MODEL = "(default)"  # No model, alias or route can have this name.

_MODES: dict[Mode, tuple[str, str]] = {
    "plan": ("Plan", "Reads and investigates. Nothing can be changed"),
    "ask": ("Ask", "Asks before each change"),
    "auto": ("Automatic", "Changes files in the workspace without asking"),
}
_COMMANDS = {
    "compact": "Summarise the conversation so far, to make room",
    "continue": "Take up a turn that was stopped",
    "private": "Make the session private, for good: only your own models are sent it",
}


def mode_named(name: object) -> Mode:
    for mode in _MODES:
        if mode == name:
            return mode
    raise UsageError(f"The mode must be one of: {', '.join(_MODES)}.")


def modes(detail: SessionDetail) -> schema.SessionModeState:
    available = [
        schema.SessionMode(id=mode, name=name, description=description)
        for mode, (name, description) in _MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=detail.mode, available_modes=available)


def config_options(detail: SessionDetail, models: Mapping[str, str]) -> list[ConfigOption]:
    """`models` has a description for each name."""
    chosen = detail.model or DEFAULT_MODEL
    offered = {DEFAULT_MODEL: "Follows `byline use`", **models}
    offered.setdefault(chosen, "")
    return [
        _select("mode", detail.mode, {str(mode): it for mode, it in _MODES.items()}),
        _select("model", chosen, {name: (name, about) for name, about in offered.items()}),
    ]


def commands() -> schema.AvailableCommandsUpdate:
    available = [schema.AvailableCommand(name=k, description=v) for k, v in _COMMANDS.items()]
    return schema.AvailableCommandsUpdate(available_commands=available)


def _select(name: str, current: str, choices: Mapping[str, tuple[str, str]]) -> ConfigOption:
    options = [
        schema.SessionConfigSelectOption(value=value, name=label, description=about or None)
        for value, (label, about) in choices.items()
    ]
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=name, current_value=current, options=options
    )
