"""Isolation on Linux, with namespaces."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import Struct

from byline.sandbox import process
from byline.sandbox.backends import environment as clients
from byline.sandbox.backends.base import Network, environment, toolbox_variables
from byline.sandbox.backends.namespace import Namespace
from byline.sandbox.backends.shortage import naming_shortages
from byline.sandbox.boundary import Boundary, PathSet
from byline.sandbox.network import Gate
from byline.sandbox.process import CommandLimits, LocalProcess, Outcome, Process

_ISOLATION = (
    "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL",
    "--die-with-parent", "--new-session", "--hostname", "sandbox",
)  # fmt: skip
_PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# Only what programs need in order to start. The rest of /etc says too much about the machine.
_FROM_ETC = ("alternatives", "ld.so.*", "localtime", "mime.types", "fonts", "java-*", "ssl/certs")
_OWN_ETC = ("/etc/hosts", "/etc/passwd", "/etc/group")
_TOOLBOX = "/run/toolbox"
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class Bubblewrap(Struct, frozen=True):
    """The back end that runs each command in its own bubblewrap sandbox."""

    program: str
    name = "bubblewrap"

    def network(self, gate: Gate | None) -> Network:
        return Namespace(self.program, gate)

    async def run(
        self,
        command: str,
        boundary: Boundary,
        limits: CommandLimits,
        network: Network | None = None,
    ) -> Outcome:
        clock = network.gate.clock if network and network.gate else time.monotonic
        return await (await self._start(command, boundary, limits, network, clock)).finish()

    async def start(
        self, command: str, boundary: Boundary, limits: CommandLimits, network: Network | None
    ) -> Process:
        return await self._start(command, boundary, limits, network, None)

    async def _start(
        self,
        command: str,
        boundary: Boundary,
        limits: CommandLimits,
        network: Network | None,
        clock: Callable[[], float] | None,
    ) -> LocalProcess:
        bwrap, port = [self.program, *_ISOLATION], None
        if isinstance(network, Namespace):
            nsenter, port = await network.enter(boundary)
            # --share-net keeps the network that bwrap starts in, which must never be the host's.
            if nsenter:
                bwrap = [*nsenter, *bwrap, "--share-net"]
        proxy, certificates = clients.through_gate(port, boundary) if port else ({}, [])
        inside = ("--chdir", str(boundary.workspace), "--", *process.shell(command, limits))
        with naming_shortages(), _etc_files(boundary) as files:
            mounts = [word for mount in _mounts(boundary, limits, files) for word in mount]
            argv = [*bwrap, *certificates, *mounts, *inside]
            # bwrap stays on as process 1, where its environment can be read. So that is clean too.
            env = environment(boundary, "/tmp") | proxy | toolbox_variables(boundary, _TOOLBOX)
            return await process.start(argv, Path("/"), env, limits, clock, tuple(files.values()))


@contextmanager
def _etc_files(boundary: Boundary) -> Iterator[dict[str, int]]:
    """Programs expect localhost to resolve, and their user to have a name."""
    home = boundary.home.point if boundary.home else "/tmp"
    contents = {
        "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "/etc/passwd": f"agent:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n",
        "/etc/group": f"agent:x:{os.getgid()}:\n",
    }
    contents |= {str(path): "" for path in boundary.toolchains.blanked if not path.is_dir()}
    with ExitStack() as stack:
        files = {}
        for path, content in contents.items():
            files[path], writing = os.pipe()
            stack.callback(os.close, files[path])
            with open(writing, "w") as pipe:
                pipe.write(content)
        yield files


def system_mounts() -> Iterator[tuple[str, str, str]]:
    """bubblewrap's arguments that show the system's programs and libraries."""
    etc = [path for pattern in _FROM_ETC for path in Path("/etc").glob(pattern)]
    for path in [*map(Path, _PROGRAMS), *etc]:
        if path.is_symlink():
            yield "--symlink", os.readlink(path), str(path)
        elif path.exists():
            yield "--ro-bind", str(path), str(path)


def _mounts(
    boundary: Boundary, limits: CommandLimits, files: dict[str, int]
) -> Iterator[tuple[str, ...]]:
    workspace = boundary.workspace
    own = ("--ro-bind" if boundary.is_read_only else "--bind", str(workspace), str(workspace))
    size = ("--size", str(limits.memory_mb * 2**20))
    shown = [workspace]
    if workspace == Path("/"):
        yield own
        yield "--tmpfs", "/run"  # Services' sockets.
    else:
        yield from (("--ro-bind-data", str(files[path]), path) for path in _OWN_ETC)
        system = list(system_mounts())
        yield from system
        shown += [Path(point) for how, _, point in system if how == "--ro-bind"]
    if not boundary.tmp:
        yield *size, "--tmpfs", "/tmp"
    yield from (("--bind", str(folder.source), str(folder.point)) for folder in boundary.scratch)
    covered = _clear_the_way(boundary)
    yield from (("--tmpfs", str(path)) for path in covered)
    read_only = list(boundary.read_only)
    for path in sorted({*boundary.mounts, *boundary.toolchains.mounts}):
        if path.is_relative_to(workspace):
            read_only.append(path)
        elif os.path.exists(path) and not boundary.hides(path):
            yield "--ro-bind", str(path), str(path)
            shown.append(path)
    yield from _toolchain_fittings(boundary, shown, files)
    for source, point, is_writable in boundary.git_mounts:
        yield "--bind" if is_writable else "--ro-bind", str(source), str(point)
    if boundary.toolbox:
        yield "--ro-bind-try", str(boundary.toolbox), _TOOLBOX
    # These come after the mounts, so that none can put the host's /proc or /dev in their place.
    yield "--proc", "/proc", "--dev", "/dev", *size, "--tmpfs", "/dev/shm"
    if workspace != Path("/"):
        yield own
    for source, point, is_writable in boundary.own_mounts:
        yield "--bind" if is_writable else "--ro-bind", str(source), str(point)
    roots = set(shown)
    hidden = [path for path in boundary.hidden if not roots.isdisjoint((path, *path.parents))]
    yield from protections(workspace, hidden, read_only, boundary.is_read_only)
    yield from (("--remount-ro", str(path)) for path in covered)
    yield "--remount-ro", "/dev"
    if workspace != Path("/"):
        yield "--remount-ro", "/"  # Or a file written beside the workspace would seem to be saved.


def _toolchain_fittings(
    boundary: Boundary, shown: list[Path], files: dict[str, int]
) -> Iterator[tuple[str, ...]]:
    """The links that lead to toolchains, and the empty files over their credentials."""
    is_shown = PathSet(shown, exact=True)
    for link, target in boundary.toolchains.links:
        if not is_shown(link) and link.parts[1] not in ("proc", "dev"):
            yield "--symlink", str(target), str(link)
    yield from (("--dir", str(it)) for it in boundary.toolchains.empty_folders if not is_shown(it))
    for path in filter(os.path.exists, boundary.toolchains.blanked):
        if str(path) in files:
            yield "--ro-bind-data", str(files[str(path)]), str(path)
        elif not any(map(PathSet([path]), boundary.hidden)):
            yield "--tmpfs", str(path), "--remount-ro", str(path)
        else:  # A mount point inside it has still to be made.
            yield "--tmpfs", str(path)


def _clear_the_way(boundary: Boundary) -> list[Path]:
    """The entries of the scratch folders that need a file system of their own, to hold mounts.

    bubblewrap follows links as it makes a mount point, so none may be left there by a command.
    """
    covered = []
    for folder in boundary.scratch:
        for entry in sorted(boundary.reserved_in(folder)):
            kept = folder.source / entry.name
            if kept.is_symlink() or kept.is_file():
                kept.unlink(missing_ok=True)
            if entry not in boundary.shown:
                covered.append(entry)
    return covered


def protections(
    workspace: Path, hidden: list[Path], read_only: list[Path], is_all_read_only: bool = False
) -> Iterator[tuple[str, ...]]:
    """bubblewrap's arguments that hide some paths and make others read-only."""
    outermost = _outermost(hidden)
    read_only = _outermost(read_only)
    # A mount point cannot be renamed. Were a parent free to move, the next command would find
    # the protected path under a new name, unprotected.
    parents = {parent for path in outermost + read_only for parent in path.parents}
    for parent in () if is_all_read_only else sorted(parents):
        if parent != workspace and parent.is_relative_to(workspace):
            yield "--bind", str(parent), str(parent)
    for path in read_only:
        yield "--ro-bind", str(path), str(path)
    for path in outermost:
        if path.is_dir():
            yield "--tmpfs", str(path), "--remount-ro", str(path)
        else:
            yield "--ro-bind", "/dev/null", str(path)


def _outermost(paths: list[Path]) -> list[Path]:
    # bwrap would create a path that is missing, and leave it in the workspace.
    present = set(filter(os.path.exists, paths))
    return sorted(path for path in present if present.isdisjoint(path.parents))


def remedy(program: str, apparmor_switch: Path = _APPARMOR_SWITCH) -> str:
    """What to do when bubblewrap is there but cannot make its namespaces."""
    if apparmor_switch.exists() and apparmor_switch.read_text().strip() == "1":
        return f"""\
AppArmor restricts user namespaces here, as it does on Ubuntu 24.04 and later.
Allow them for this one program:

sudo tee /etc/apparmor.d/byline-bwrap <<'END'
abi <abi/4.0>,
profile byline-bwrap "{os.path.realpath(program)}" flags=(unconfined) {{
  userns,
}}
END
sudo apparmor_parser -r /etc/apparmor.d/byline-bwrap"""
    return (
        "bubblewrap needs unprivileged user namespaces. Check that "
        "`sysctl user.max_user_namespaces` and, where it exists, "
        "`sysctl kernel.unprivileged_userns_clone` are above 0. "
        "In a container, its security profile must allow them too."
    )
