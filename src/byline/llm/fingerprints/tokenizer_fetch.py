"""Getting tokenizers into the cache, when the user asks for that."""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from byline.core.errors import BylineError
from byline.core.system.files import locked
from byline.llm.fingerprints.tokenizers import Package, catalog

_SECONDS = 900


def fetch_tokenizers(cache: Path, say: Callable[[str], None]) -> None:
    """Fetches those that are missing, and blocks until it has. `say` is told of each."""
    for name, package in catalog().packages.items():
        folder = package.folder(cache)
        paths = tuple(s.path for s in catalog().tokenizers.values() if s.package == name)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(folder.with_suffix(".lock"), lambda: say("Waiting for another Byline")):
            if not all((folder / path).exists() for path in paths):
                say(f"Fetching {package.requirement}: {package.megabytes} MB, {package.licence}")
                _fetch(package, paths, folder)


def _fetch(package: Package, paths: tuple[str, ...], folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
        archive = _download(package, Path(work))
        if hashlib.sha256(archive.read_bytes()).hexdigest() != package.sha256:
            raise BylineError(f"{package.requirement} is not the file that was pinned.")
        result = Path(work, "result")
        for path, data in _members(archive, paths):
            (result / path).parent.mkdir(parents=True, exist_ok=True)
            (result / path).write_bytes(data)
        shutil.rmtree(folder, ignore_errors=True)
        result.rename(folder)


def _download(package: Package, folder: Path) -> Path:
    """With the registry's own client, so that the user's mirror is used. Nothing is run."""
    if package.registry == "npm":
        command = ["npm", "pack", "--ignore-scripts", "--no-update-notifier", "--loglevel=error"]
    else:
        command = [sys.executable, "-I", "-m", "pip", "download", "--no-deps", "--no-input"]
        command += ["--only-binary=:all:", "--ignore-requires-python"]
    try:
        done = subprocess.run(
            [*command, package.requirement], cwd=folder, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BylineError(f"{package.requirement} could not be fetched: {error}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-200:]
        raise BylineError(f"{package.requirement} could not be fetched: {said}")
    return next(folder.iterdir())


def _members(archive: Path, paths: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            for name in wheel.namelist():
                if name.startswith(paths) and not name.endswith("/"):
                    yield name, wheel.read(name)
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.name in paths and (file := tar.extractfile(member)):
                    yield member.name, file.read()
