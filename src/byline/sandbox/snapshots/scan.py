"""Reading a workspace into a tree, without following any link."""

import os
import stat
from collections.abc import Callable, Mapping
from pathlib import Path

from byline.core.errors import BylineError
from byline.core.skipped_folders import CACHE_MARKERS, SKIPPED_BY_SNAPSHOTS
from byline.sandbox.files import open_folder
from byline.sandbox.snapshots.tree import ROOT, Stamp, Tree, TreeEntry, parent

LARGEST_FILE = 50 * 2**20
MOST_FILES = 100_000
MOST_BYTES = 2**30
SCRATCH = ".byline-restoring"

LeaveOut = Callable[[Path], bool]


def scan_tree(workspace: Path, leave_out: LeaveOut, *, limited: bool) -> tuple[Tree, list[bytes]]:
    """The tree without its files' contents, and the scratch files that a killed restore left."""
    tree, leftovers, size = Tree(), [], 0
    folders = [(ROOT, workspace, workspace.stat())]
    while folders:
        folder, location, status = folders.pop()
        stamp = _stamp(status)
        try:
            children = _children(workspace, folder)
        except OSError:
            if folder == ROOT:
                raise
            children = None
        if children is None:
            tree.passed_over[folder] = stamp
            continue
        tree.entries[folder] = TreeEntry("folder", stat.S_IMODE(status.st_mode), stamp)
        prefix = b"" if folder == ROOT else folder + b"/"
        for name, status, link in children:
            path, absolute, mode = prefix + os.fsencode(name), location / name, status.st_mode
            stamp = _stamp(status)
            if name.lower() == ".git":
                tree.passed_over[path] = (0, 0, 0)  # Even `git status` would change a real stamp.
            elif leave_out(absolute):
                tree.passed_over[path] = stamp
            elif stat.S_ISDIR(mode) and name not in SKIPPED_BY_SNAPSHOTS:
                folders.append((path, absolute, status))
            elif name == SCRATCH:
                leftovers.append(path)
            elif link:
                tree.entries[path] = TreeEntry("link", 0, stamp, link=link)
            elif stat.S_ISREG(mode) and status.st_size <= LARGEST_FILE:
                tree.entries[path] = TreeEntry("file", mode & 0o777, stamp)
                size += status.st_size
            else:
                tree.passed_over[path] = stamp
        if limited and (len(tree.entries) > MOST_FILES or size > MOST_BYTES):
            limit = f"{MOST_BYTES >> 30} GB" if size > MOST_BYTES else f"{MOST_FILES:,} files"
            raise BylineError(f"{workspace} holds over {limit}, which is too much for undo.")
    return tree, leftovers


def add_blobs(
    workspace: Path, tree: Tree, store: Callable[[bytes], str], known: Mapping[bytes, TreeEntry]
) -> None:
    """Gives each file its blob: the known one if its stamp is unchanged, or one from `store`."""
    for path, entry in list(tree.entries.items()):
        if entry.kind != "file":
            continue
        if (old := known.get(path)) and old.stamp == entry.stamp:
            entry.blob = old.blob
        elif (data := _read(workspace, path)) is not None:
            entry.blob = store(data)
        else:
            tree.passed_over[path] = tree.entries.pop(path).stamp


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_ino, status.st_size


def _children(workspace: Path, folder: bytes) -> list[tuple[str, os.stat_result, bytes]] | None:
    """The name, status and link text of each; or None in a folder that is marked as a cache."""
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


def _read(workspace: Path, path: bytes) -> bytes | None:
    """None for a file that cannot be read, or has become something that is not covered."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        with open_folder(workspace, parent(path)) as folder:
            descriptor = os.open(os.path.basename(path), flags, dir_fd=folder)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE:
                return None
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(status.st_size)
        finally:
            os.close(descriptor)
    except OSError:
        return None
