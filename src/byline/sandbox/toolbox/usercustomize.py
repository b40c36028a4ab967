"""Runs as the sandbox's python3 starts, unless that is a virtual environment's.

It is copied into the toolbox, and must work in any Python 3. The toolbox is searched last and is
not on `sys.path`, so it shadows nothing and pip does not take its libraries for installed.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_VERSION = ".".join(map(str, sys.version_info[:2]))
_FOLDER = os.path.join(os.path.dirname(__file__), _VERSION)


class ToolboxFinder:
    """Finds a top-level module that is nowhere else."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        return PathFinder.find_spec(name, [_FOLDER]) if path is None else None


if __name__ == "usercustomize" and os.path.isdir(_FOLDER):
    sys.meta_path.append(ToolboxFinder)
