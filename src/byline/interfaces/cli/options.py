"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[
    str | None,
    typer.Option("--model", "-m", metavar="MODEL", help="LANE/ID, alias, route or GGUF file."),
]
Workspace = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder that the agent works in; by default, this one."),
]
Private = Annotated[
    bool,
    typer.Option(
        "--private", help="Allow private files, but only models that you run, and no network."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]
SessionId = Annotated[
    str, typer.Argument(metavar="SESSION", help="A session's id, or the start of it.")
]
