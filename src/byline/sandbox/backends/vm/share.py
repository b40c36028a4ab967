"""What a guest is shown of this machine's files.

Its file server runs in bubblewrap with these mounts. So the boundary is kept by the host's
kernel, and root in the guest can do nothing about it.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from byline.core.errors import UsageError
from byline.sandbox.backends.bubblewrap import protections
from byline.sandbox.boundary import Boundary

ROOT = "/share"
_FILES = f"{ROOT}/files"
_GUEST_FOLDERS = ("/usr/bin", "/usr/lib", "/etc", "/dev", "/proc", "/sys", "/run/share")
_WRITTEN_BY_THE_SYSTEM = re.compile(r"/(tmp|root|opt|run|etc|(usr|var)(/[^/]+)?)?")


@dataclass(frozen=True)
class Share:
    """The host files that a guest sees. A machine is reused while this stays equal."""

    mounts: tuple[str, ...]  # bubblewrap's arguments.
    mount_points: tuple[str, ...]  # Where the guest puts them, outermost first.
    # A mount stays with the file that it was made on, not with one that takes its name.
    identities: tuple[tuple[int, int] | None, ...]
    targets: frozenset[str]
    read_only_parent: str | None  # Or a file written beside the workspace would seem saved.

    def is_mounted(self, mountinfo: bytes) -> bool:
        """Whether every mount still stands. Deleting a file lifts the mount that hid it."""
        escaped = (line.split(b" ")[4] for line in mountinfo.split(b"\n") if line)
        points = (re.sub(rb"\\(\d{3})", lambda it: bytes([int(it[1], 8)]), it) for it in escaped)
        return self.targets <= set(map(os.fsdecode, points))


def build_share(boundary: Boundary, certificates: list[str]) -> Share:
    """`certificates` is one more mount, or is empty."""
    workspace = boundary.workspace
    inside = [path for path in boundary.mounts if path.is_relative_to(workspace)]
    outside = [path for path in sorted(boundary.mounts) if path not in inside]
    shown = [path for path in outside if os.path.exists(path) and not boundary.hides(path)]
    roots = {*shown, workspace}
    for root in roots:
        if any(Path(own).is_relative_to(root) for own in _GUEST_FOLDERS):
            raise UsageError(f"A virtual machine has its own {root}, so cannot be given this one.")
    hidden = [path for path in boundary.hidden if not roots.isdisjoint((path, *path.parents))]
    binds: list[tuple[str, ...]] = [("--ro-bind", str(path), str(path)) for path in shown]
    own = "--ro-bind" if boundary.is_read_only else "--bind"
    binds.append((own, str(workspace), str(workspace)))
    if certificates:
        binds.append(tuple(certificates))
    mount_points = tuple(bind[-1] for bind in binds)
    binds += protections(workspace, hidden, [*boundary.read_only, *inside], boundary.is_read_only)
    guest = ("--ro-bind", str(Path(__file__).with_name("guest.py")), f"{ROOT}/guest.py")
    parent = str(workspace.parent)
    return Share(
        (*guest, *(word for bind in binds for word in _under_share(bind))),
        mount_points,
        tuple(_identity(bind[-1]) for bind in binds),
        frozenset(_FILES + bind[-1] for bind in binds),
        None if _WRITTEN_BY_THE_SYSTEM.fullmatch(parent) else parent,
    )


def _under_share(mount: tuple[str, ...]) -> tuple[str, ...]:
    target = _FILES + mount[-1]
    if mount[0] == "--tmpfs":
        return "--tmpfs", target, "--remount-ro", target
    return *mount[:-1], target


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
