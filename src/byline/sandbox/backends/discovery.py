"""Finding a back end that works on this machine."""

import sys
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from byline.core.errors import BylineError, OutOfResources
from byline.core.sandbox_kind import SandboxKind
from byline.sandbox.backends.base import Backend
from byline.sandbox.backends.bubblewrap import Bubblewrap, remedy
from byline.sandbox.backends.conda import fetch_bwrap, fetched_bwrap
from byline.sandbox.backends.seatbelt import Seatbelt
from byline.sandbox.backends.selfcheck import find_flaw
from byline.sandbox.backends.shortage import naming_shortages, raise_if_shortage
from byline.sandbox.boundary import Boundary

_INSTALL = "Install bubblewrap 0.8 or later with your system's package manager."


class BackendSearch(Struct, frozen=True):
    """A back end that works, or the reason why none does."""

    backend: Backend | None
    problem: str = ""  # Why there is none, and how to fix that.


async def find_backend(
    kind: SandboxKind, boundary: Boundary, cache: Path, say: Callable[[str], None]
) -> BackendSearch:
    """Raises `OutOfResources` if it cannot tell just now."""
    if kind == "seatbelt" or (kind == "auto" and sys.platform == "darwin"):
        problem = await find_flaw(Seatbelt())
        if problem:
            return BackendSearch(
                None, f"Seatbelt failed its check: {problem}. It needs macOS's sandbox-exec."
            )
        return BackendSearch(Seatbelt())
    if kind == "vm":
        return await find_vm(boundary, cache, say)
    if sys.platform != "linux":
        return BackendSearch(None, "bubblewrap needs Linux.")
    with naming_shortages():
        return await _find_bubblewrap(boundary, cache, say)


async def find_vm(
    boundary: Boundary, cache: Path, say: Callable[[str], None], rebuild: bool = False
) -> BackendSearch:
    from byline.sandbox.backends.vm.image import GuestImage
    from byline.sandbox.backends.vm.setup import prepare

    outer = await find_backend("bubblewrap", boundary, cache, say)
    if not isinstance(outer.backend, Bubblewrap):
        return BackendSearch(None, f"The virtual machine runs inside bubblewrap. {outer.problem}")
    try:
        return BackendSearch(await prepare(GuestImage(cache), outer.backend.program, say, rebuild))
    except OutOfResources:
        raise
    except BylineError as error:
        return BackendSearch(None, str(error))


def bwrap_of(backend: Backend | None) -> str | None:
    """The bubblewrap that a back end has been shown to work with."""
    return getattr(backend, "program", None)


async def _find_bubblewrap(
    boundary: Boundary, cache: Path, say: Callable[[str], None]
) -> BackendSearch:
    failed = None
    if installed := boundary.which("bwrap"):
        if not (problem := await find_flaw(Bubblewrap(installed))):
            return BackendSearch(Bubblewrap(installed))
        failed = f"{installed} failed its check: {problem}."
        if "namespace" in problem or "not permitted" in problem or "Permission denied" in problem:
            # Another copy would fail in the same way.
            return BackendSearch(None, f"{failed}\n{remedy(installed)}")
    try:
        if not fetched_bwrap(cache):
            say("Fetching bubblewrap, the sandbox, from conda-forge. This happens once.")
        own = str(await fetch_bwrap(cache))
    except BylineError as error:
        raise_if_shortage(str(error))
        return BackendSearch(None, "\n".join(filter(None, (failed, f"{error}.", _INSTALL))))
    if problem := await find_flaw(Bubblewrap(own)):
        return BackendSearch(None, f"{own} failed its check: {problem}.\n{remedy(own)}")
    return BackendSearch(Bubblewrap(own))
