"""Programs from conda-forge, for a machine that lacks them and a user who is not root."""

import shutil
from pathlib import Path

from byline.core.errors import BylineError
from byline.core.system import extras
from byline.core.system.files import locked


def fetched_bwrap(cache: Path) -> Path | None:
    prefix = fetched(cache, "bubblewrap")
    return prefix / "bin" / "bwrap" if prefix else None


async def fetch_bwrap(cache: Path) -> Path:
    # 0.8 is the first with --disable-userns.
    return await fetch(cache, "bubblewrap", ">=0.8") / "bin" / "bwrap"


def fetched(cache: Path, package: str) -> Path | None:
    return cache / package if (cache / package / "complete").exists() else None


async def fetch(cache: Path, package: str, versions: str) -> Path:
    """The folder in which it is installed."""
    cache.mkdir(parents=True, exist_ok=True)
    with locked(cache / f"{package}.lock"):
        if found := fetched(cache, package):
            return found
        prefix, scratch = cache / package, cache / f"{package}.partial"
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            await _install(f"{package} {versions}", prefix, scratch)
        except Exception as error:  # rattler's errors share no base class.
            raise BylineError(f"{package} could not be fetched from conda-forge: {error}") from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        (prefix / "complete").touch()
        return prefix


async def _install(spec: str, prefix: Path, scratch: Path) -> None:
    await extras.provide("conda")
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=scratch / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )
