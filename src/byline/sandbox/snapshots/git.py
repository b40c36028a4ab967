"""What became of the git repositories in a tree. No I/O, and git itself is never run.

Undo leaves a working repository alone. It restores only one whose history was destroyed.
"""

import re
from collections.abc import Callable, Collection, Mapping

from byline.sandbox.snapshots.changes import RefChange
from byline.sandbox.snapshots.tree import Tree, TreeEntry, self_and_parents

Entries = Mapping[bytes, TreeEntry]
Read = Callable[[bytes], bytes]  # A file's contents, by its path.

_OBJECT = re.compile(rb"objects/([0-9a-f]{2}/[0-9a-f]{38,}|pack/.*\.pack)")
_COMMIT = re.compile(rb"[0-9a-f]{40,64}")
# What tells git to run something. The sandbox keeps tools from writing these.
_RUNNABLE = re.compile(rb"(^|/)(hooks|config|config\.worktree|commondir)(/|$)")


def repositories(tree: Tree) -> list[bytes]:
    return sorted(path for path in tree.passed_over if is_git(path) and path in tree.git)


def is_git(path: bytes) -> bool:
    return path.rpartition(b"/")[2].lower() == b".git"


def entries_of(tree: Tree, repository: bytes) -> dict[bytes, TreeEntry]:
    start = repository + b"/"
    return {p: entry for p, entry in tree.git.items() if p == repository or p.startswith(start)}


def is_whole(tree: Tree, repository: bytes) -> bool:
    """False for one that was too large for the tree to hold its history."""
    return repository + b"/objects" not in tree.passed_over


def is_hidden(tree: Tree, repository: bytes) -> bool:
    """Whether the scan did not look, so that the tree cannot say what is there."""
    is_passed = not tree.passed_over.keys().isdisjoint(self_and_parents(repository))
    return is_passed and repository not in tree.git


def was_lost(before: Tree, after: Tree, repository: bytes) -> bool:
    if is_hidden(after, repository):
        return False
    if repository not in after.git:
        return True
    for name in (b"/HEAD", b"/refs", b"/objects"):
        if repository + name in before.git and repository + name not in after.git:
            return True
    if not is_whole(after, repository):
        return False
    had, has = _objects(before, repository), _objects(after, repository)
    # `git gc` deletes objects too. Only `git init` and `git clone` write the description.
    old, new = (tree.git.get(repository + b"/description") for tree in (before, after))
    is_new = (old and old.stamp) != (new and new.stamp)
    return bool(had - has) and (is_new or not has)


def ref_files(entries: Entries, repository: bytes) -> dict[bytes, str]:
    """The blob of each file that can hold references."""
    starts = tuple(repository + it for it in (b"/refs/", b"/packed-refs", b"/HEAD"))
    return {path: it.blob for path, it in entries.items() if it.blob and path.startswith(starts)}


def refs(entries: Entries, repository: bytes, read: Read) -> dict[str, str]:
    """The commit that each reference names. HEAD is among them only if it is detached."""
    packed, loose = {}, {}
    for path in ref_files(entries, repository):
        name = path.removeprefix(repository + b"/")
        if name == b"packed-refs":
            for line in read(path).splitlines():
                commit, _, ref = line.partition(b" ")
                packed[ref] = commit
        else:
            loose[name] = read(path).strip()
    return {
        name.decode(errors="replace"): commit.decode()
        for name, commit in (packed | loose).items()
        if _COMMIT.fullmatch(commit)
    }


def moved_refs(
    repository: bytes, before: Mapping[str, str], after: Mapping[str, str]
) -> list[RefChange]:
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return [RefChange(repository, name, after.get(name, "")) for name in names]


def has_other_commits(present: Mapping[str, str], known: Collection[str]) -> bool:
    return any(commit not in known for commit in present.values())


def restored(
    present: Entries, saved: Entries, repository: bytes, guarded: bool
) -> dict[bytes, TreeEntry]:
    """What a lost repository should hold. No object is removed, so no commit is ever lost."""
    target = {p: it for p, it in present.items() if p.startswith(repository + b"/objects/")}
    target.update(saved)
    if not guarded:
        target = {p: it for p, it in target.items() if not _is_runnable(p, it, repository)}
        target.update({p: it for p, it in present.items() if _is_runnable(p, it, repository)})
    return target


def _is_runnable(path: bytes, entry: TreeEntry, repository: bytes) -> bool:
    if path == repository:
        return entry.kind != "folder"  # It sends git to another folder.
    name = path.removeprefix(repository + b"/")
    return not name.startswith((b"refs/", b"logs/")) and bool(_RUNNABLE.search(name))


def _objects(tree: Tree, repository: bytes) -> set[bytes]:
    start = repository + b"/"
    return {p for p in tree.git if p.startswith(start) and _OBJECT.fullmatch(p, len(start))}
