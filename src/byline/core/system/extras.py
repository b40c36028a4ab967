"""Installing an extra's packages beside Byline's own, when its feature is first used."""

import asyncio
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from importlib import metadata, resources
from pathlib import Path
from typing import Literal

from byline.core.conversation import Notice, Progress
from byline.core.errors import BylineError, describe
from byline.core.system.files import locked

Extra = Literal["browser", "conda", "local", "voice"]
Tell = Callable[[Progress | Notice], None]

# Of the environment, pip gets only these, so that the user's mirror is used and no key is passed.
FOR_PIP = (
    "HOME", "PATH", "LANG", "LC_", "TMPDIR", "XDG_CONFIG_", "PIP_", "NETRC", "SSL_CERT_",
    "REQUESTS_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
)  # fmt: skip
_PURPOSES: dict[Extra, str] = {
    "browser": "the browser",
    "conda": "fetching programs from conda-forge",
    "local": "the local model",
    "voice": "speech",
}
_STAGING = ".byline-staging-"
_present: set[Extra] = set()


def _print(event: Progress | Notice) -> None:
    print(event.text if isinstance(event, Notice) else event.label, file=sys.stderr)


def require(extra: Extra, tell: Tell = _print) -> None:
    """Blocks until the extra is installed."""
    if is_installed(extra):
        return
    purpose, folder = _PURPOSES[extra], _site_packages()
    try:
        if not can_install():
            raise BylineError(f"{folder} is read-only")
        waiting = Progress("Waiting for another Byline that is installing packages")
        with locked(folder / ".byline.lock", lambda: tell(waiting)):
            if not is_installed(extra):
                tell(Notice(f"Installing the packages for {purpose}. This happens once."))
                _install(_requirements(extra), folder, tell)
    except (BylineError, OSError) as error:
        command = [sys.executable, "-m", "pip", "install", *_requirements(extra)]
        raise BylineError(
            f"The packages for {purpose} could not be installed: {describe(error).rstrip('.')}. "
            f"To install them yourself, run: {shlex.join(command)}"
        ) from None
    importlib.invalidate_caches()


async def provide(extra: Extra, tell: Tell = _print) -> None:
    """As `require`, with `tell` called on the event loop.

    If it is cancelled the installation goes on unheard, but never keeps the process alive.
    """
    if is_installed(extra):
        return
    loop, result = asyncio.get_running_loop(), Future[None]()
    result.set_running_or_notify_cancel()
    awaited = asyncio.wrap_future(result)

    def tell_on_loop(event: Progress | Notice) -> None:
        if not awaited.cancelled():
            loop.call_soon_threadsafe(tell, event)

    def work() -> None:
        try:
            require(extra, tell_on_loop)
        except Exception as error:
            result.set_exception(error)
        else:
            result.set_result(None)

    threading.Thread(target=work, daemon=True).start()
    await awaited


def is_installed(extra: Extra) -> bool:
    if extra not in _present and all(map(_has, _requirements(extra))):
        importlib.invalidate_caches()  # Another process may just have installed it.
        _present.add(extra)
    return extra in _present


def can_install() -> bool:
    return os.access(_site_packages(), os.W_OK)


def constraints(pins: str, installed: dict[str, str]) -> list[str]:
    """What is installed keeps its version, since it may be loaded. The rest is pinned."""
    kept = {_name(name): version for name, version in installed.items()}
    lines = [it for it in pins.splitlines() if it[:1].isalnum() and _name(it) not in kept]
    return [*lines, *(f"{name}=={version}" for name, version in kept.items())]


def _name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _has(requirement: str) -> bool:
    return any(True for _ in metadata.distributions(name=_name(requirement)))


def _requirements(extra: Extra) -> list[str]:
    found = (
        re.fullmatch(f"(.*); extra == .{extra}.", it) for it in metadata.requires("byline") or ()
    )
    return [it[1] for it in found if it]


def _site_packages() -> Path:
    return Path(str(metadata.distribution("byline").locate_file("")))


def _install(requirements: list[str], folder: Path, tell: Tell) -> None:
    """By way of a folder of its own, so that an interruption leaves no half of a package."""
    for leftover in folder.glob(f"{_STAGING}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    # A `TemporaryDirectory` would be emptied at exit, while this thread may be moving its files.
    staging = tempfile.mkdtemp(prefix=_STAGING, dir=folder)
    try:
        pins = resources.files("byline").joinpath("constraints.txt").read_text()
        installed = {it.name: it.version for it in reversed([*metadata.distributions()]) if it.name}
        (file := Path(staging, "constraints.txt")).write_text(
            "\n".join(constraints(pins, installed))
        )
        _run_pip(["--prefix", staging, "--constraint", str(file), *requirements], tell)
        sites = Path(staging).glob("**/python*/*-packages")
        entries = [it for site in sites for it in site.iterdir()]
        # A package counts as installed once its metadata is there, so that goes last.
        for entry in sorted(entries, key=lambda it: it.suffix == ".dist-info"):
            if entry.is_dir() and (folder / entry.name).exists():
                shutil.copytree(
                    entry, folder / entry.name, copy_function=os.replace, dirs_exist_ok=True
                )
            else:
                entry.replace(folder / entry.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _run_pip(arguments: list[str], tell: Tell) -> None:
    command = [sys.executable, "-P", "-u", "-m", "byline.core.system.pip_child", "install"]
    command += ["--no-input", "--no-user", "--no-cache-dir", "--disable-pip-version-check"]
    command += ["--retries=1", *arguments]
    prefixes = tuple(name for name in FOR_PIP if name.endswith("_"))
    env = {k: v for k, v in os.environ.items() if k.upper() in FOR_PIP or k.startswith(prefixes)}
    with subprocess.Popen(
        command,
        cwd="/",
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as pip:
        cause = _follow(pip.stdout or (), tell)
    if pip.returncode:
        raise BylineError(cause)


def _follow(output: Iterable[str], tell: Tell) -> str:
    """Tells of pip's progress. Returns what would be the cause, if pip has failed."""
    # For a pinned package that it cannot find, pip's own error blames conflicting dependencies.
    unreachable = unmatched = error = ""
    for line in output:
        if line.startswith("Collecting "):
            unreachable = ""
            tell(Progress(f"Downloading {_name(line.split()[1])}"))
        elif line.startswith("Installing collected"):
            unreachable = ""
            tell(Progress("Unpacking the packages"))
        elif "after connection broken by" in line:
            unreachable = "pip could not reach its package index, so check the network"
        elif "no matching distributions" in line:
            unmatched = "the package index lacks one of them, or has none for this machine"
        elif line.startswith("ERROR: ") and not error:
            error = f"pip said: {line.removeprefix('ERROR: ').strip()[:300]}"
    return unreachable or unmatched or error or "pip failed"
