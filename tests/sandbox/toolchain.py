"""Node and a Python with pip, from conda-forge, kept among the tests' downloads."""

import asyncio

from byline.system.files import locked
from tests.proxy.real_clients import NODE
from tests.support import unavailable

PACKAGES = (NODE, "python 3.13.*", "pip")


def install(cache):
    """Returns the folder to mount."""
    folder = cache / "toolchain"
    folder.mkdir(parents=True, exist_ok=True)
    stamp, wanted = folder / "installed", " ".join(PACKAGES)
    with locked(folder / "lock"):
        if not stamp.exists() or stamp.read_text() != wanted:
            try:
                asyncio.run(_install(folder))
            except Exception as error:  # rattler's errors share no base class.
                unavailable(f"Node and pip could not be fetched from conda-forge: {error}")
            stamp.write_text(wanted)
    return folder / "prefix"


async def _install(folder):
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=folder / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, folder / "prefix", cache_dir=folder / "packages", show_progress=False
    )
