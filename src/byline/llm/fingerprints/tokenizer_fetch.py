"""Getting tokenizers into the cache, when the user asks for that."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from byline.core.errors import BylineError
from byline.core.system.files import locked
from byline.llm.fingerprints.tokenizers import Package, catalog

_SECONDS = 900


def fetch_tokenizers(
    cache: Path, say: Callable[[str], None], fetch_node: Callable[[], Path] | None = None
) -> None:
    """Fetches those that are missing, and blocks until it has. `say` is told of each.

    `fetch_node` gives a folder with `npm` in it, and is called only if that is needed and lacking.
    A package that fails does not keep the others from being fetched.
    """
    failures = []
    (cache / "tokenizers").mkdir(parents=True, exist_ok=True)
    with locked(cache / "tokenizers" / "lock", lambda: say("Waiting for another Byline's fetch.")):
        for name, package in catalog().packages.items():
            folder = package.folder(cache)
            paths = tuple(it.path for it in catalog().tokenizers.values() if it.package == name)
            if all((folder / path).exists() for path in paths):
                continue
            say(f"Fetching {package.requirement} ({package.megabytes} MB, {package.licence}).")
            try:
                search = os.environ.get("PATH", os.defpath)
                if package.registry == "npm" and fetch_node and not shutil.which("npm"):
                    search = f"{fetch_node()}{os.pathsep}{search}"
                _fetch(package, paths, folder, search)
            except BylineError as error:
                failures.append(f"{package.requirement} could not be fetched: {error}")
    if failures:
        raise BylineError("\n".join(failures))


def _fetch(package: Package, paths: tuple[str, ...], folder: Path, search: str) -> None:
    work = folder.with_suffix(".partial")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    try:
        archive = _download(package, work, search)
        if hashlib.sha256(archive.read_bytes()).hexdigest() != package.sha256:
            raise BylineError("its hash is not the one that is pinned.")
        for path, data in _members(archive, paths):
            (file := work / "result" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        shutil.rmtree(folder, ignore_errors=True)
        (work / "result").rename(folder)
    finally:
        shutil.rmtree(work)


def _download(package: Package, folder: Path, search: str) -> Path:
    """With the registry's own client, so that the user's mirror is used. Nothing of it is run."""
    if package.registry == "npm":
        command = ["npm", "pack", "--ignore-scripts", "--no-update-notifier", "--logs-max=0"]
        command += ["--loglevel=error", f"--cache={folder / 'npm'}"]
    else:
        command = [sys.executable, "-I", "-m", "pip", "download", "--no-deps", "--no-input"]
        command += ["--only-binary=:all:", "--ignore-requires-python", "--no-cache-dir"]
        command += ["--disable-pip-version-check", "--retries=1"]
    try:
        done = subprocess.run(
            [*command, package.requirement],
            cwd=folder,
            env=os.environ | {"PATH": search},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except FileNotFoundError:
        raise BylineError(f"{command[0]} is not installed.") from None
    except subprocess.TimeoutExpired:
        raise BylineError("it took too long.") from None
    archives = [*folder.glob("*.whl"), *folder.glob("*.tgz")]
    if done.returncode or not archives:
        raise BylineError(" ".join(done.stderr.decode(errors="replace").split())[-200:])
    return archives[0]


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
