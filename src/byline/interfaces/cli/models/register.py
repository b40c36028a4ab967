"""`byline register`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from byline.core.config import Home
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import say, write
from byline.interfaces.cli.terminal.status import StatusLine


def register(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The model will be called local/NAME.")
    ],
    source: Annotated[
        Path, typer.Argument(metavar="PATH", help="A GGUF file, or a folder of SmolLM2 weights.")
    ],
    like: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The local model that it is a version of.")
    ] = None,
    quantize: Annotated[
        Literal["Q8_0", "Q4_0"],
        typer.Option(
            case_sensitive=False, help="How to compress the weights, if PATH is a folder."
        ),
    ] = "Q8_0",
) -> None:
    """Add a model that you have trained to the local models.

    Its weights are copied.
    """
    from byline.llm.local.register import register as add_model

    status = StatusLine()
    try:
        added = add_model(Home.locate(), name, real(source), like, quantize, status.show)
    finally:
        status.clear()
    write(added)
    say("To set it against the old one, make both the arms of an experiment.")
