"""Checking a model's name as the user typed it."""

from byline.core.config import Home, Settings
from byline.core.errors import UsageError
from byline.interfaces.cli.paths import model_name
from byline.interfaces.cli.terminal.output import warn
from byline.llm.routing import Choice, resolve
from byline.llm.routing.doubts import doubt_of_model, models_heard_of


def warn_if_unlisted(choice: Choice, settings: Settings) -> None:
    if choice.model.weights:
        return
    heard_of = models_heard_of(Home.locate(), settings)
    if not choice.route and (doubt := doubt_of_model(choice.name, settings, heard_of)):
        warn(f"{doubt} It is sent as typed.")


def usable_name(typed: str, settings: Settings, source: str = "") -> str:
    """`typed`, checked, in a form that means the same from any folder."""
    name = model_name(typed, source)
    try:
        resolve(name, settings)
    except UsageError as error:
        raise UsageError(f"{source}{error}") from None
    return name
