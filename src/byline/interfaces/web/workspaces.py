"""Folders as they are typed on the page, where a slip would hand the agent too much."""

import os
import tempfile
from pathlib import Path

from aiohttp import web

from byline.core.errors import UsageError
from byline.core.system.files import expand
from byline.interfaces.web.pages import MANAGER, posted
from byline.server.sessions.manager import SessionManager

routes = web.RouteTableDef()

FIRST_WORKSPACE = "~/Byline"
_SYSTEM = (
    "/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/run", "/sbin", "/sys",
    "/usr", "/var/cache", "/var/lib", "/var/log", "/var/spool", "/snap", "/nix",
    "/System", "/Library", "/Applications",
)  # fmt: skip
# People keep projects within these, but the whole of one is shared with other programs.
_SHARED = ("/home", "/Users", "/tmp", "/var", "/var/tmp", "/opt", "/srv", "/mnt", "/media")
_DRIVES = Path("/run/media")
_ADVICE = f"Choose a folder of your own, such as {FIRST_WORKSPACE}."


def typed_folder(typed: str) -> Path:
    """Where it leads, whether or not it exists. Raises if the agent should not work there."""
    if "\0" in typed or not (written := expand(typed.strip())).is_absolute():
        raise UsageError(f"Write the folder's whole path, as in {FIRST_WORKSPACE}.")
    folder, home = Path(os.path.realpath(written)), Path.home().resolve()
    if folder in home.parents or folder == folder.parent:
        raise UsageError(
            f"{folder} holds your whole home folder and more, which the agent could then read "
            f"and change. {_ADVICE}"
        )
    is_system = any(folder.is_relative_to(os.path.realpath(it)) for it in _SYSTEM)
    is_shared = str(folder) in map(os.path.realpath, (*_SHARED, tempfile.gettempdir()))
    is_own = folder.is_relative_to(home) or _DRIVES in folder.parents
    if (is_system or is_shared) and not is_own:
        raise UsageError(f"{folder} is a system folder, which other programs rely on. {_ADVICE}")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. {_ADVICE}")
    if not folder.exists():
        parent = _nearest(folder)
        if parent == parent.parent or not (parent.is_dir() and os.access(parent, os.W_OK)):
            raise UsageError(f"{folder} is not a folder, and cannot be made in {parent}. {_ADVICE}")
    return folder


def _nearest(folder: Path) -> Path:
    return next(it for it in folder.parents if it.exists())


def made_workspace(manager: SessionManager, typed: str) -> Path:
    """Makes the folder if need be. The user must have been told that it will be."""
    if not (folder := typed_folder(typed)).exists():
        manager.workspace(str(_nearest(folder)))  # It refuses Byline's own folders.
        folder.mkdir(parents=True, exist_ok=True)
    return manager.workspace(str(folder))


@routes.post("/workspace")
async def workspace(request: web.Request) -> web.Response:
    """The absolute path of a folder. One that is missing is made only with `make`."""
    typed, make = await posted(request, "workspace", "make")
    folder = typed_folder(typed)
    if not (folder.exists() or make or folder == expand(FIRST_WORKSPACE).resolve()):
        return web.json_response({"missing": str(folder)})
    return web.json_response(str(made_workspace(request.app[MANAGER], typed)))
