"""The command to suggest once a lane has a key."""

import shlex

from byline.core.config import Settings
from byline.llm.routing import known_models


def suggested_model(lane: str, settings: Settings) -> str | None:
    """The default if it is on this lane, or else one of the user's own, or the catalogue's."""
    names = (settings.default or "", *settings.models, *known_models(settings))
    return next((it for it in names if it.lower().startswith(f"{lane}/")), None)


def live_command(lane: str, settings: Settings) -> str:
    return live_command_for(suggested_model(lane, settings) or f"{lane}/MODEL")


def live_command_for(model: str) -> str:
    return f"byline doctor --live {shlex.quote(model)}"
