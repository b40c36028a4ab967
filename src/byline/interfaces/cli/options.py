"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[
    str | None,
    typer.Option("--model", "-m", metavar="MODEL", help="LANE/ID, an alias or a GGUF file."),
]
Workspace = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder that the agent works in; by default, this one."),
]
Private = Annotated[
    bool,
    typer.Option("--private", help="Reach private paths, with first-party models and no network."),
]
AsJson = Annotated[bool, typer.Option("--json", help="One JSON object to a line.")]
SessionId = Annotated[str, typer.Argument(metavar="SESSION", help="Its id, or the start of it.")]
