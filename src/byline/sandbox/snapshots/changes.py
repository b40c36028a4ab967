"""What changed between two trees, and how much of it can be taken back. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from byline.sandbox.snapshots.tree import (
    ROOT,
    Tree,
    TreeEntry,
    changed_but_passed_over,
    is_folder,
    parent,
    same,
    self_and_parents,
)

# Whether a change is the agent's. Undo takes back one that is `sure`, takes back and names one
# that is `assumed`, and leaves and names one that is `unsure`.
Certainty = Literal["sure", "assumed", "unsure"]


class FileChange(Struct, array_like=True, gc=False):
    """One path before and after. None means that nothing was there."""

    path: bytes
    before: TreeEntry | None
    after: TreeEntry | None
    certainty: Certainty = "sure"


class RefChange(Struct, frozen=True):
    """A branch or other git reference that was made, moved or deleted."""

    repository: bytes
    name: str
    commit: str  # Empty if it was deleted.


class LostRepository(Struct, frozen=True):
    """A `.git` that was deleted, emptied or made anew."""

    path: bytes
    manifest: str  # The last tree that has it whole.
    guarded: bool  # No tool was running then, so its hooks and config are not a tool's.


class Changes(Struct):
    """What a turn, or an undo, did to a workspace. Each list is oldest first."""

    files: list[FileChange] = field(default_factory=list)
    not_covered: list[bytes] = field(default_factory=list)
    refs: list[RefChange] = field(default_factory=list)
    lost: list[LostRepository] = field(default_factory=list)


@dataclass
class Reversal:
    """How far some changes can be taken back."""

    wanted: dict[bytes, TreeEntry | None]
    conflicts: set[bytes]  # Someone else changed these too, and their change stays.
    unsure: set[bytes]
    assumed: set[bytes]


def difference(before: Tree, after: Tree, certainty: Certainty = "sure") -> Changes:
    """The changes to files, apart from those that either tree passed over."""
    old, new = before.entries, after.entries
    paths = [path for path, entry in new.items() if not same(old.get(path), entry)]
    paths += old.keys() - new.keys()
    passed = before.passed_over.keys() | after.passed_over.keys()
    files = [
        FileChange(path, old.get(path), new.get(path), certainty)
        for path in sorted(paths)
        if passed.isdisjoint(self_and_parents(path))
    ]
    return Changes(files, sorted(changed_but_passed_over(before, after)))


def concatenate(parts: Iterable[Changes]) -> Changes:
    """Changes made one after another, with every state on the way."""
    whole = Changes()
    for part in parts:
        whole.files += part.files
        whole.not_covered += part.not_covered
        whole.refs += part.refs
        whole.lost += part.lost
    return whole


def combine(parts: Iterable[Changes]) -> Changes:
    """Changes made one after another, as one."""
    whole = concatenate(parts)
    return Changes(_joined(whole.files), sorted(set(whole.not_covered)), whole.refs, whole.lost)


def inverse(files: Sequence[FileChange]) -> list[FileChange]:
    return [FileChange(it.path, it.after, it.before) for it in reversed(files)]


def reverse(
    present: Mapping[bytes, TreeEntry],
    files: Sequence[FileChange],
    *,
    force: bool = False,
    resuming: bool = False,
) -> Reversal:
    """Takes back each path's changes, latest first, until it meets someone else's.

    `resuming` is for a restore that was killed, which may have removed a path to make way, or
    made a folder without yet giving it its mode.
    """
    result = Reversal({}, set(), set(), set())
    for path, history in _by_path(files).items():
        state = present.get(path)
        for change in reversed(history):
            if same(state, change.before):
                continue
            is_halfway = resuming and (state is None or is_folder(state))
            if not (force or is_halfway or same(state, change.after)):
                if not same(state, history[0].before):
                    result.conflicts.add(path)
                break
            if change.certainty == "unsure" and not force:
                result.unsure.add(path)
                break
            if change.certainty == "assumed":
                result.assumed.add(path)
            state = change.before
        if not same(state, present.get(path)):
            result.wanted[path] = state
    _require_folders(present, result, force)
    return result


def applied(
    entries: Mapping[bytes, TreeEntry], wanted: Mapping[bytes, TreeEntry | None]
) -> dict[bytes, TreeEntry]:
    return {path: entry for path, entry in {**entries, **wanted}.items() if entry}


def _require_folders(present: Mapping[bytes, TreeEntry], result: Reversal, force: bool) -> None:
    """A file cannot go back into a folder that someone has since removed or replaced."""
    wanted = result.wanted
    for path in sorted(wanted):  # A folder comes before what is in it.
        if wanted[path] is None or path == ROOT:
            continue
        for folder in self_and_parents(parent(path)):
            if is_folder(wanted.get(folder, present.get(folder))):
                break
            if not force:
                del wanted[path]
                result.conflicts.add(path)
                break
            wanted[folder] = TreeEntry("folder", 0o755, (0, 0, 0))


def _by_path(files: Iterable[FileChange]) -> dict[bytes, list[FileChange]]:
    histories: dict[bytes, list[FileChange]] = {}
    for change in files:
        histories.setdefault(change.path, []).append(change)
    return histories


def _joined(files: Iterable[FileChange]) -> list[FileChange]:
    """Makes one change of each run that nobody else interrupted, and drops runs that cancel out."""
    joined = []
    for history in _by_path(files).values():
        runs: list[FileChange] = []
        for change in history:
            last = runs[-1] if runs else None
            if last and last.certainty == change.certainty and same(last.after, change.before):
                runs[-1] = replace(last, after=change.after)
            else:
                runs.append(change)
        joined += [run for run in runs if not same(run.before, run.after)]
    return joined
