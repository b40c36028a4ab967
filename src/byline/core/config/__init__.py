"""Where Byline keeps things, and what the user has set."""

from byline.core.config.home import Home
from byline.core.config.load import load_settings, set_default
from byline.core.config.settings import (
    DISABLE,
    LOCAL_DEFAULT,
    Lane,
    Limits,
    ModelSettings,
    Settings,
)

__all__ = [
    "DISABLE", "LOCAL_DEFAULT", "Home", "Lane", "Limits", "ModelSettings", "Settings",
    "load_settings", "set_default",
]  # fmt: skip
