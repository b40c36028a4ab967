"""Checking a model's name as the user typed it."""

from byline.core import catalog
from byline.core.config import Settings
from byline.core.errors import UsageError, did_you_mean
from byline.interfaces.cli.paths import model_name
from byline.interfaces.cli.terminal.output import warn
from byline.llm.routing import Choice, known_models, resolve


def warn_if_unlisted(choice: Choice, settings: Settings) -> None:
    known = [name for name in known_models(settings) if name.startswith(f"{choice.lane_name}/")]
    if choice.route or choice.name in known or catalog.find(choice.id) or choice.model.weights:
        return
    if (advice := did_you_mean(choice.name, known)) or choice.lane.host.prices:
        warn(f"The catalogue lacks it, so it is sent as typed.{advice}")


def usable_name(typed: str, settings: Settings, source: str = "") -> str:
    """`typed`, checked, in a form that means the same from any folder."""
    name = model_name(typed, source)
    try:
        resolve(name, settings)
    except UsageError as error:
        raise UsageError(f"{source}{error}") from None
    return name
