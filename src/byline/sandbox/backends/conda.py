"""bubblewrap from conda-forge, for a machine that lacks it and a user who is not root."""

import shutil
from pathlib import Path

from byline.core.errors import BylineError
from byline.core.system.files import locked


def fetched_bwrap(cache: Path) -> Path | None:
    prefix = cache / "bubblewrap"
    return prefix / "bin" / "bwrap" if (prefix / "complete").exists() else None


async def fetch_bwrap(cache: Path) -> Path:
    cache.mkdir(parents=True, exist_ok=True)
    with locked(cache / "bubblewrap.lock"):
        if found := fetched_bwrap(cache):
            return found
        prefix, scratch = cache / "bubblewrap", cache / "bubblewrap.partial"
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            await _install(prefix, scratch)
        except Exception as error:  # rattler's errors share no base class.
            raise BylineError(
                f"bubblewrap could not be fetched from conda-forge: {error}"
            ) from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        (prefix / "complete").touch()
        return prefix / "bin" / "bwrap"


async def _install(prefix: Path, scratch: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        ["bubblewrap >=0.8"],  # The first with --disable-userns.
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
