"""Programs from conda-forge, kept among the tests' downloads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from byline.core.system.files import locked
from tests.support import unavailable


def fetch(folder, *packages):
    """Returns the prefix that they are in."""
    folder.mkdir(parents=True, exist_ok=True)
    stamp, wanted = folder / "installed", " ".join(packages)
    with locked(folder / "lock"):
        if not stamp.exists() or stamp.read_text() != wanted:
            try:
                with ThreadPoolExecutor(1) as thread:  # Playwright runs a loop in this one.
                    thread.submit(asyncio.run, _install(folder, packages)).result()
            except Exception as error:  # rattler's errors share no base class.
                unavailable(f"{wanted} could not be fetched from conda-forge: {error}")
            stamp.write_text(wanted)
    return folder / "prefix"


async def _install(folder, packages):
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=folder / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, folder / "prefix", cache_dir=folder / "packages", show_progress=False
    )
