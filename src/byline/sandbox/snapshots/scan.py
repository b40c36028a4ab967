"""Reading a workspace into a tree, without following any link."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from byline.core.errors import BylineError
from byline.core.skipped_folders import CACHE_MARKERS, SKIPPED_BY_SNAPSHOTS
from byline.sandbox.files import open_folder
from byline.sandbox.snapshots.storage import CHUNK
from byline.sandbox.snapshots.tree import ROOT, Stamp, Tree, TreeEntry, parent
from byline.sandbox.tracing import own_open

LARGEST_FILE = 50 * 2**20
MOST_FILES = 100_000
MOST_BYTES = 2**30
# For all of a workspace's repositories, on top of the limits above. A pack may be of any size.
MOST_GIT_FILES = 100_000
MOST_GIT_BYTES = 2**30
SCRATCH = ".byline-restoring"

LeaveOut = Callable[[str], bool]  # It is given an absolute path.
Child = tuple[str, os.stat_result, bytes]  # A name, its status and a link's text.

_UNCHANGING = (0, 0, 0)  # Even `git status` would change a real stamp.


class TooLarge(BylineError):
    """The workspace is over undo's limits."""


class _Unreadable(Exception):
    """A file cannot be read. It is no `OSError`, so that it is not taken for a full disk."""


@dataclass
class Scan:
    """A tree whose files have no blobs yet."""

    tree: Tree = field(default_factory=Tree)
    leftovers: list[bytes] = field(default_factory=list)  # Scratch files of a killed restore.
    size: int = 0
    git_size: int = 0

    @property
    def is_too_large(self) -> bool:
        return len(self.tree.entries) > MOST_FILES or self.size > MOST_BYTES


def scan_tree(workspace: Path, leave_out: LeaveOut, *, limited: bool) -> Scan:
    scan = Scan()
    tree, repositories = scan.tree, []
    folders = [(ROOT, str(workspace).rstrip("/"), workspace.stat())]
    while folders:
        folder, location, status = folders.pop()
        try:
            children = _children(workspace, folder)
        except OSError:
            if folder == ROOT:
                raise
            children = None
        if children is None:
            tree.passed_over[folder] = _stamp(status)
            continue
        tree.entries[folder] = _entry(status, b"")
        prefix = b"" if folder == ROOT else folder + b"/"
        for name, status, link in children:
            path, absolute, mode = prefix + os.fsencode(name), f"{location}/{name}", status.st_mode
            if name.lower() == ".git":
                tree.passed_over[path] = _UNCHANGING
                repositories.append((path, status, link))
            elif leave_out(absolute):
                tree.passed_over[path] = _stamp(status)
            elif stat.S_ISDIR(mode) and name not in SKIPPED_BY_SNAPSHOTS:
                folders.append((path, absolute, status))
            elif name == SCRATCH:
                scan.leftovers.append(path)
            elif link or (stat.S_ISREG(mode) and status.st_size <= LARGEST_FILE):
                tree.entries[path] = _entry(status, link)
                scan.size += status.st_size
            else:
                tree.passed_over[path] = _stamp(status)
        if limited and scan.is_too_large:
            limit = f"{MOST_BYTES >> 30} GB" if scan.size > MOST_BYTES else f"{MOST_FILES:,} files"
            raise TooLarge(f"{workspace} holds over {limit}, which is too much for undo.")
    # The outermost repository has the first claim on the room.
    for path, status, link in sorted(repositories, key=lambda it: (len(it[0]), it[0])):
        if not leave_out(os.path.join(workspace, os.fsdecode(path))):
            _add_repository(scan, workspace, path, _entry(status, link), leave_out)
    return scan


def add_blobs(
    workspace: Path,
    tree: Tree,
    store: Callable[[Iterator[bytes]], str],
    known: Mapping[bytes, TreeEntry],
) -> None:
    """Gives each file its blob: the known one if its stamp is unchanged, or one from `store`."""
    for entries, largest in ((tree.entries, LARGEST_FILE), (tree.git, MOST_GIT_BYTES)):
        unreadable = []
        for path, entry in entries.items():
            if entry.kind != "file":
                continue
            if (old := known.get(path)) and old.stamp == entry.stamp:
                entry.blob = old.blob
                continue
            try:
                entry.blob = store(_read(workspace, path, largest))
            except _Unreadable:
                unreadable.append(path)
        for path in unreadable:
            tree.passed_over[path] = entries.pop(path).stamp


def read_now(workspace: Path, path: bytes) -> bytes:
    """Empty for a file that cannot be read."""
    try:
        return b"".join(_read(workspace, path, LARGEST_FILE))
    except _Unreadable:
        return b""


def _add_repository(
    scan: Scan, workspace: Path, repository: bytes, top: TreeEntry, leave_out: LeaveOut
) -> None:
    found, size = {repository: top}, 0
    folders = [repository] if top.kind == "folder" else []
    is_whole = True
    while folders:
        folder = folders.pop()
        if not is_whole and not folder.startswith(repository + b"/refs"):
            continue
        try:
            children = _children(workspace, folder) or []
        except OSError:
            children, is_whole = [], False
        location = os.path.join(workspace, os.fsdecode(folder))
        for name, status, link in children:
            path, mode = folder + b"/" + os.fsencode(name), status.st_mode
            # A lock that came back would stop git.
            if name.endswith(".lock") or leave_out(f"{location}/{name}"):
                continue
            if name == SCRATCH:
                scan.leftovers.append(path)
            elif stat.S_ISDIR(mode):
                found[path] = _entry(status, link)
                folders.append(path)
            elif link or stat.S_ISREG(mode):
                found[path] = _entry(status, link)
                size += status.st_size
        count = len(scan.tree.git) + len(found)
        is_whole = is_whole and count <= MOST_GIT_FILES and scan.git_size + size <= MOST_GIT_BYTES
    if is_whole:
        scan.git_size += size
    else:  # Its references are enough to tell that it was lost, or that it has a new commit.
        scan.tree.passed_over[repository + b"/objects"] = _UNCHANGING
        names = tuple(repository + it for it in (b"/HEAD", b"/refs", b"/packed-refs"))
        tops = (repository, repository + b"/objects")
        found = {path: it for path, it in found.items() if path in tops or path.startswith(names)}
    scan.tree.git.update(found)


def _entry(status: os.stat_result, link: bytes) -> TreeEntry:
    if link:
        return TreeEntry("link", 0, _stamp(status), link=link)
    if stat.S_ISDIR(status.st_mode):
        return TreeEntry("folder", stat.S_IMODE(status.st_mode), _stamp(status))
    return TreeEntry("file", status.st_mode & 0o777, _stamp(status))


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_ino, status.st_size


def _children(workspace: Path, folder: bytes) -> list[Child] | None:
    """None in a folder that is marked as a cache."""
    with open_folder(workspace, folder) as descriptor:
        names = os.listdir(descriptor)
        if folder != ROOT and not CACHE_MARKERS.isdisjoint(names):
            return None
        children = []
        for name in names:
            try:
                status = os.lstat(name, dir_fd=descriptor)
                is_link = stat.S_ISLNK(status.st_mode)
                link = os.readlink(os.fsencode(name), dir_fd=descriptor) if is_link else b""
            except FileNotFoundError:
                continue
            children.append((name, status, link))
        return children


def _read(workspace: Path, path: bytes, largest: int) -> Iterator[bytes]:
    """Raises for a file that cannot be read, or has become something that is not covered."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        with (
            open_folder(workspace, parent(path)) as folder,
            own_open(workspace / os.fsdecode(path)),
        ):
            descriptor = os.open(os.path.basename(path), flags, dir_fd=folder)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or status.st_size > largest:
                raise _Unreadable
            left = status.st_size  # A log that keeps growing must not keep the scan.
            while left and (chunk := os.read(descriptor, min(left, CHUNK))):
                left -= len(chunk)
                yield chunk
        finally:
            os.close(descriptor)
    except OSError as error:
        raise _Unreadable from error
