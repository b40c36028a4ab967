"""Finding the site in a folder, and telling whether its files can be shown as they are."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from byline.core.errors import BylineError
from byline.core.skipped_folders import SKIPPED_BY_SEARCH
from byline.core.system.files import decode_text
from byline.sandbox.boundary import Boundary
from byline.sandbox.files import read_file
from byline.sandbox.privacy import tree

# By package. A framework comes before the bundler that it is built on.
_TOOLS = {
    "next": "Next.js", "nuxt": "Nuxt", "astro": "Astro", "@sveltejs/kit": "SvelteKit",
    "@angular/cli": "Angular", "react-scripts": "Create React App", "vite": "Vite",
    "parcel": "Parcel", "webpack-dev-server": "webpack",
}  # fmt: skip
_BUILT = ("dist", "build", "out")
_SOURCE = re.compile(r".*\.(html?|s?css|[cm]?[jt]sx?|vue|svelte|svg|md|py|rb|php|go|j2|jinja2?)")


class Site(NamedTuple):
    """What there is to show."""

    root: Path
    page: Path | None  # Relative to the root.
    needs: str | None = None  # The tool whose server must run, if the files are only its source.
    built: Path | None = None  # The first page of what that tool last built.


class _Package(msgspec.Struct, rename="camel"):
    dependencies: dict[str, object] = {}
    dev_dependencies: dict[str, object] = {}


def find(boundary: Boundary, path: Path) -> Site:
    nearby = _nearby(path) if path.is_dir() else [path]
    pages = (it for it in nearby if it == path or it.suffix.lower() in (".html", ".htm"))
    first = min(pages, key=lambda it: it.name != "index.html", default=None)
    if first is None:
        projects = (_project(boundary, it.parent) for it in nearby if it.name == "package.json")
        return next(filter(None, projects), Site(path, None))
    root = first.parent
    for folder in (it for it in first.parents if it.is_relative_to(boundary.workspace)):
        if project := _project(boundary, folder):
            return project
        if (folder / "index.html").exists():  # A page deep in a site takes its styles from above.
            root = folder
        if folder.name in _BUILT and (folder.parent / "package.json").exists():
            break
    return Site(root, first.relative_to(root))


def sources(root: Path) -> Iterator[Path]:
    """What a server's pages may be made from. Its logs and data are not among them."""
    found = tree.walk(root, lambda it: _is_skipped(os.path.basename(it)))
    return (Path(it.path) for it in found if _SOURCE.fullmatch(it.name))


def _project(boundary: Boundary, folder: Path) -> Site | None:
    with suppress(BylineError, OSError, msgspec.DecodeError):
        text = decode_text(read_file(boundary.workspace, folder / "package.json"), "replace")
        package = msgspec.json.decode(text, type=_Package)
        names = package.dependencies | package.dev_dependencies
        if tool := next((it for name, it in _TOOLS.items() if name in names), None):
            built = (folder / name / "index.html" for name in _BUILT)
            return Site(folder, None, tool, next(filter(os.path.isfile, built), None))
    return None


def _nearby(folder: Path) -> list[Path]:
    """The files of three levels, the nearest first."""
    files, level = [], [str(folder)]
    for _ in range(3):
        found = [it for at in level[:200] for it in tree.entries(at)]
        found = [it for it in found if not _is_skipped(it.name) and not it.is_symlink()]
        files += sorted(Path(it.path) for it in found if it.is_file())
        level = [it.path for it in found if it.is_dir()]
    return files


def _is_skipped(name: str) -> bool:
    return name[0] == "." or name in SKIPPED_BY_SEARCH
