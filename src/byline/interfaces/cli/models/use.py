"""`byline use`."""

from typing import Annotated

import typer

from byline.core.config import Home, load_settings, set_default
from byline.core.config.keys import obstacle
from byline.interfaces.cli.models.names import usable_name, warn_if_unlisted
from byline.interfaces.cli.terminal.output import warn, write
from byline.llm.routing import resolve


def use(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="LANE/ID, alias, route or GGUF file.")
    ],
) -> None:
    """Set the default model or route."""
    home = Home.locate()
    settings = load_settings(home.config)
    name = usable_name(model, settings)
    choice = resolve(name, settings)
    set_default(home.config, name)
    write(f"The default is now {name}.")
    if problem := obstacle(home, choice.lane_name, choice.lane):
        warn(problem)
    warn_if_unlisted(choice, settings)
