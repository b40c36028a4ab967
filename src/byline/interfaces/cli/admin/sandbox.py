"""`byline sandbox`."""

from pathlib import Path
from typing import Annotated

import typer

from byline.core.config import Home
from byline.core.errors import BylineError
from byline.interfaces.cli.terminal.output import say, write

app = typer.Typer(
    help="Set up the virtual machine, or the libraries for documents.", no_args_is_help=True
)

Again = Annotated[
    bool, typer.Option("--again", help="Replace the image, and erase every workspace's disks.")
]
Workspace = Annotated[Path, typer.Option(metavar="DIR", help="The workspace whose disks to erase.")]


@app.command()
def build(again: Again = False) -> None:
    """Build the virtual machine's image, and test it.

    It is made from Debian's packages.
    """
    import asyncio

    from byline.sandbox.backends.discovery import find_vm
    from byline.sandbox.boundary import Boundary

    finding = asyncio.run(find_vm(Boundary(Path.cwd()), Home.find().cache, say, again))
    if finding.backend is None:
        raise BylineError(finding.problem)
    write("The virtual machine is ready. Use it with --sandbox vm.")


@app.command()
def reset(workspace: Workspace = Path()) -> None:
    """Erase what a workspace installed in its virtual machine.

    The workspace's own files stay.
    """
    import asyncio

    from byline.core.system.files import expand
    from byline.sandbox.backends.vm import disks
    from byline.sandbox.backends.vm.image import GuestImage

    folder = expand(workspace).resolve()
    if asyncio.run(disks.erase(GuestImage(Home.find().cache).disks, folder)):
        write(f"Erased what was installed for {folder}.")
    else:
        say(f"No virtual machine has run in {folder}.")


@app.command()
def toolbox() -> None:
    """Install Python's libraries for documents and charts.

    The agent's first use of one does this too, if there is a network then.
    """
    import asyncio

    from byline.interfaces.cli.agent.workspace import open_workspace
    from byline.sandbox.backends.base import Unconfined
    from byline.sandbox.backends.discovery import find_backend
    from byline.sandbox.project import with_project_needs
    from byline.sandbox.toolbox.install import LIBRARIES, install_if_needed

    async def install() -> bool:
        backend = (await find_backend("auto", guard.boundary, home.cache, say)).backend
        boundary = with_project_needs(guard.boundary, backend.name if backend else "none")
        return await install_if_needed(backend or Unconfined(), boundary, LIBRARIES, say)

    with open_workspace(None) as (home, _, guard):
        is_new = asyncio.run(install())
    if is_new:
        write("The sandbox's python3 can now make documents and charts.")
    else:
        say(
            "Nothing was installed. The sandbox's python3 has them already, or is a virtual "
            "environment's, or is missing."
        )
