"""Paths that the user typed, in a form that means the same from any folder."""

import os
from pathlib import Path

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.core.system.files import expand


def real(path: Path) -> Path:
    return Path(os.path.realpath(expand(path)))


def chosen_workspace(named: Path | None) -> Path:
    """The folder that was named, or else the current one unless that holds the user's home."""
    from byline.sandbox.boundary import Boundary

    workspace = Boundary.around(named or Path.cwd(), Home.locate()).workspace
    if not named and Path.home().resolve().is_relative_to(workspace):
        raise UsageError(
            f"The agent could read and change everything in {workspace}. Run Byline in a "
            f"project's folder, or pass --workspace {workspace} if you do mean it."
        )
    return workspace


def model_name(typed: str, source: str = "") -> str:
    name = typed.strip()
    if name.lower().endswith(".gguf"):
        path = expand(name.removeprefix("local/")).absolute()
        if path.is_file():
            name = str(path)
        elif not name.startswith("local/"):
            raise UsageError(f"{source}There is no file {path}.")
    return name.encode(errors="replace").decode()
