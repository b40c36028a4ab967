"""Chromium and axe-core, kept among the tests' downloads."""

import os
import re
import shutil
import subprocess
import tarfile

from byline.core.system.files import locked
from tests.sandbox import toolchain
from tests.support import unavailable

AXE = "axe-core@4.14.1"
PACKAGE = "chromium-headless-shell"
OLDEST = 152  # An older one cannot keep WebRTC from a preview.


def chromium(cache):
    """The program, and what it needs in its environment. Debian's is unpacked, not installed."""
    if found := os.environ.get("BYLINE_TEST_CHROMIUM") or _recent_on_the_path():
        return found, {}
    folder = cache / "chromium"
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not (folder / "unpacked").exists():
            try:
                _unpack(folder)
            except (OSError, subprocess.SubprocessError) as error:
                unavailable(
                    f"Chromium could not be fetched ({getattr(error, 'stderr', error)}). "
                    "Set BYLINE_TEST_CHROMIUM to the path of one."
                )
            (folder / "unpacked").touch()
    libraries = {str(path.parent) for path in (folder / "root").rglob("*.so*")}
    program = folder / "root/usr/lib/chromium" / PACKAGE
    return str(program), {"LD_LIBRARY_PATH": os.pathsep.join(sorted(libraries))}


def _recent_on_the_path():
    if not (program := shutil.which("chromium")):
        return None
    said = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=60).stdout
    version = re.search(r"(\d+)\.", said)
    return program if version and int(version[1]) >= OLDEST else None


def _unpack(folder):
    for part in ("lists/partial", "archives/partial"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    settings = (f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "Debug::NoLocking=1")
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    _run(*apt, "update")
    _run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", PACKAGE)
    for archive in folder.glob("archives/*.deb"):
        _run("dpkg-deb", "--extract", archive, folder / "root")


def axe(cache):
    """Its source, to be run in a page."""
    folder = cache / AXE
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not any(folder.glob("*.tgz")):
            path = f"{toolchain.install(cache) / 'bin'}{os.pathsep}{os.defpath}"
            try:
                _run(
                    "npm",
                    "pack",
                    "--no-update-notifier",
                    AXE,
                    cwd=folder,
                    env=os.environ | {"PATH": path},
                )
            except subprocess.SubprocessError as error:
                unavailable(f"axe-core could not be fetched: {error.stderr}")
    with tarfile.open(next(folder.glob("*.tgz"))) as package:
        return package.extractfile("package/axe.min.js").read().decode()


def _run(*command, **options):
    subprocess.run(command, check=True, capture_output=True, text=True, timeout=600, **options)
