"""The files inside a toolchain that may hold credentials. Commands see them empty."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from byline.sandbox.git.repositories import entries_of, text_of

# conda records each package's address, token and all, in `pkgs` and `conda-meta`.
_SETTINGS = (
    ".condarc", "condarc", "condarc.d", ".mambarc", "conda-meta", "pkgs", "etc/conda",
    "pip.conf", "etc/pip.conf", ".pypirc", "uv.toml", ".netrc", ".env", "bin/postactivate",
    ".npmrc", "etc/npmrc", "lib/node_modules/npm/npmrc", "credentials", "credentials.toml",
)  # fmt: skip
_LOGIN = re.compile(r"://[^/\s\"]+@|[?&](token|key|signature)=", re.IGNORECASE)


def credentials_in(prefix: Path) -> Iterator[Path]:
    """In one installation, and in the environments that conda or pyenv keep inside it."""
    for folder in (prefix, *entries_of(prefix / "envs")):
        yield from filter(os.path.exists, (folder / name for name in _SETTINGS))
        if _has_login(folder / "go.env"):
            yield folder / "go.env"


def credentials_of_own_python() -> Iterator[Path]:
    """Byline may be installed in a Python that commands use too, with settings beside it."""
    for prefix in {sys.prefix, sys.base_prefix}:
        for packages in Path(prefix).glob("lib/python3*/site-packages"):
            yield from filter(_has_login, packages.glob("*.dist-info/direct_url.json"))
            for pattern in (".env", "sitecustomize.py", "__pycache__/sitecustomize.*"):
                yield from packages.glob(pattern)


def _has_login(file: Path) -> bool:
    return bool(_LOGIN.search(text_of(file) or ""))
