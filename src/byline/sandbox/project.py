"""What a project needs from outside its folder: toolchains, and git's history."""

import os
from dataclasses import replace
from pathlib import Path

from byline.sandbox.boundary import Boundary
from byline.sandbox.git.outside import find_outside
from byline.sandbox.toolchains.search import find_toolchains


def with_project_needs(boundary: Boundary, backend: str) -> Boundary:
    """A virtual machine has programs of its own, and only bubblewrap can swap a git folder."""
    if backend in ("bubblewrap", "seatbelt"):
        boundary = replace(boundary, toolchains=find_toolchains(boundary, os.environ, Path.home()))
    if backend == "bubblewrap":
        boundary = replace(boundary, repositories=find_outside(boundary, Path.home()))
    return boundary
