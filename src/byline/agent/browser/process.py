"""Starting Chromium in its sandbox, and making sure that it ends."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import Browser, Error, Playwright, async_playwright

from byline.agent.runtime import SessionRuntime
from byline.core.errors import BylineError
from byline.core.system.files import locked
from byline.sandbox.backends.discovery import bwrap_of, find_backend
from byline.sandbox.backends.namespace import Namespace
from byline.sandbox.browser.launcher import Launcher
from byline.sandbox.browser.program import find_chromium
from byline.sandbox.network import Gate

_START_SECONDS = 60
_STOP_SECONDS = 5


@dataclass(frozen=True)
class Process:
    """A running Chromium."""

    browser: Browser
    downloads: Path


@asynccontextmanager
async def running(runtime: SessionRuntime, gate: Gate) -> AsyncIterator[Process]:
    """It has a network of its own, so no command can use the connections that its pages may."""
    bwrap = await _bubblewrap(runtime)
    setting, cache = runtime.settings.browser.program, runtime.home.cache
    chromium = await asyncio.to_thread(find_chromium, setting, cache, runtime.tell)
    async with AsyncExitStack() as stack:
        launcher = Launcher(await stack.enter_async_context(_own_folder(runtime.home.run)))
        namespace = Namespace(bwrap, gate)
        stack.push_async_callback(namespace.close)
        nsenter, port = await namespace.enter(runtime.privacy.boundary)
        if not (nsenter and port):
            raise BylineError(f"The browser cannot start. {namespace.problem}")
        launcher.write(chromium, bwrap, nsenter)
        playwright = await async_playwright().start()
        stack.push_async_callback(_stop, playwright)
        try:
            browser = await _launch(playwright, launcher, port, has_sandbox=True)
        except Error:
            try:
                browser = await _launch(playwright, launcher, port, has_sandbox=False)
            except Error as error:
                raise BylineError(f"{chromium.program} did not start: {_cause(error)}") from None
            runtime.warn("Chromium's own sandbox does not work here. Byline's is still around it.")
        launcher.started()
        stack.callback(launcher.kill)
        yield Process(browser, launcher.downloads)


async def _bubblewrap(runtime: SessionRuntime) -> str:
    """Whatever commands run in."""
    if bwrap := bwrap_of(runtime.backend):
        return bwrap
    boundary = runtime.privacy.boundary
    finding = await find_backend("bubblewrap", boundary, runtime.home.cache, runtime.tell)
    if not (bwrap := bwrap_of(finding.backend)):
        raise BylineError(f"The browser runs only in a sandbox. {finding.problem}")
    return bwrap


async def _launch(
    playwright: Playwright, launcher: Launcher, port: int, has_sandbox: bool
) -> Browser:
    return await playwright.chromium.launch(
        executable_path=launcher.script,
        chromium_sandbox=has_sandbox,
        proxy={"server": f"http://127.0.0.1:{port}", "bypass": "<-loopback>"},
        downloads_path=launcher.downloads,
        args=["--disable-quic", "--disable-gpu", "--disable-blink-features=SharedWorker"],
        env={},
        handle_sigint=False,
        timeout=_START_SECONDS * 1000,
    )


async def _stop(playwright: Playwright) -> None:
    with suppress(Exception):  # The driver may have been killed.
        await asyncio.wait_for(playwright.stop(), _STOP_SECONDS)


def _cause(error: Error) -> str:
    """Playwright's message holds Chromium's standard error, among much else."""
    said = [line.partition("[err] ")[2] for line in error.message.splitlines() if "[err] " in line]
    return (said[-1] if said else error.message.partition("\n")[0])[:300]


@asynccontextmanager
async def _own_folder(run: Path) -> AsyncIterator[Path]:
    """A killed process leaves its folder, with downloads in it, for the next one to delete."""
    parent = run / "browsers"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as held:
        with locked(run / "browsers.lock"):
            for folder in parent.iterdir():
                with suppress(BlockingIOError, FileNotFoundError), locked(folder / "lock", _in_use):
                    shutil.rmtree(folder, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(dir=parent))
            held.enter_context(locked(folder / "lock"))
        held.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def _in_use() -> None:
    raise BlockingIOError
