"""Taking a command's commits from its copy of a git folder into the real one.

Nothing in the copy is trusted, and git is never run on it. Objects are only added, no branch is
deleted, and each ref moves only if nobody else has moved it meanwhile.
"""

import hashlib
import os
import re
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from byline.core.errors import BylineError, describe
from byline.sandbox import files
from byline.sandbox.boundary import Boundary
from byline.sandbox.git import state
from byline.sandbox.git.copy import GitCopy
from byline.sandbox.git.repositories import ask_git
from byline.sandbox.git.state import OBJECT_ID, STASH

_SIGNATURE = "Byline"  # In the reflog. Only a stash entry with it can be dropped.
_SECONDS = 120
_HEAD = re.compile(rf"(?:ref: (refs/heads/[^\s\0]+)|({OBJECT_ID}))\n?")
# These would name a program for `git rebase --continue` to run, or refs for it to move.
_NAMES_A_PROGRAM = re.compile(
    r".*/(strategy|strategy_opts|opts|gpg_sign_opt|apply-opt|update-refs)"
)
_EXEC_LINE = re.compile(rb"(?m)^\s*(x|exec)\s.*\n?")


def write_back(copy: GitCopy, boundary: Boundary) -> list[str]:
    """Returns what was not kept, and why, for the model."""
    try:
        return _WriteBack(copy, boundary).run() if copy.is_writable else []
    except (BylineError, OSError) as error:
        return [f"This command's changes to git were not kept: {describe(error).rstrip('.')}."]


class _WriteBack:
    def __init__(self, copy: GitCopy, boundary: Boundary) -> None:
        self._copy, self._boundary, self._real = copy, boundary, copy.repository.folder

    def run(self) -> list[str]:
        copy = self._copy
        before, after = copy.working_state, state.working_state(copy.folder)
        refs, stash = state.refs_in(copy.folder), state.stash_in(copy.folder)
        if (after, refs, stash) == (before, copy.refs, copy.stash):
            return []
        head = _HEAD.fullmatch(os.fsdecode(after.get("HEAD", b"")))
        if not head or "index" in before.keys() - after.keys():
            raise BylineError("it damaged HEAD or the index")
        if after["HEAD"] != before.get("HEAD") and head[1] in copy.checked_out_elsewhere:
            raise BylineError(f"{head[1]} is checked out in another working tree")
        moved, refused = self._sort_refs(refs, after.get("logs/HEAD", b""), head[1])
        self._add_objects()
        tips = [*moved.values(), *(it.commit for it in stash), *filter(None, [head[2]])]
        if moved or head[2] or stash != copy.stash:
            whole = ("rev-list", "--objects", "--quiet", "--stdin", "--not", "--all")
            self._git("some objects are missing", *whole, stdin="".join(f"{it}\n" for it in tips))
        self._update_stash(stash)  # First, since it may be all that holds some work.
        with self._index_lock():
            is_current = state.read(self._real, "HEAD") == before.get("HEAD")
            is_current &= self._is_same_index(before.get("index")) and self._is_same_tip()
            if not is_current:
                if not moved and head.string == _head_of(before) and self._only_refreshed(after):
                    return refused
                raise BylineError("something else changed the repository meanwhile")
            self._check_index(after.get("index"), before.get("index"))
            log = state.read(self._real, "logs/HEAD") or b""
            self._move_refs(moved)
            self._write_state(before, after, log)
        return refused

    def _sort_refs(
        self, refs: dict[str, str], log: bytes, branch: str | None
    ) -> tuple[dict[str, str], list[str]]:
        """The refs that may be set, and a note on the rest."""
        copy, moved, refused = self._copy, {}, []
        earlier = copy.working_state.get("logs/HEAD", b"")
        visited = re.findall(
            r"checkout: moving from \S+ to (\S+)", os.fsdecode(log[len(earlier) :])
        )
        own = {branch, _head_of(copy.working_state).strip().removeprefix("ref: ")}
        own |= {f"refs/heads/{name}" for name in visited}
        for name in sorted(refs.keys() | copy.refs.keys()):
            if name == STASH or refs.get(name) == copy.refs.get(name):
                continue
            is_new = name not in copy.refs and name.startswith(("refs/heads/", "refs/tags/"))
            may_move = is_new or name in own or name.startswith("refs/remotes/")
            if name in refs and may_move and name not in copy.checked_out_elsewhere:
                moved[name] = refs[name]
            else:
                refused.append(name)
        note = (
            f"The change to {', '.join(refused[:5])} was not kept. The repository lies outside "
            "the workspace, so you can make branches and tags and commit to the branch that is "
            "checked out, but not move or delete others."
        )
        return moved, [note] if refused else []

    def _add_objects(self) -> None:
        folder, common = self._copy.folder, self._copy.repository.common
        for name in state.names_under(folder, "objects"):
            if re.fullmatch(r"objects/pack/[^/]+\.pack", name):
                with _opened(folder, name) as pack:
                    self._git("a pack is damaged", "index-pack", "--stdin", stdin=pack)
            elif re.fullmatch(r"objects/[0-9a-f]{2}/[0-9a-f]{38}([0-9a-f]{24})?", name):
                with (
                    _opened(folder, name) as descriptor,
                    open(descriptor, "rb", closefd=False) as it,
                ):
                    data = it.read()
                if not _has_hash(data, name.removeprefix("objects/").replace("/", "")):
                    raise BylineError("an object is damaged")
                if not os.path.lexists(common / name):
                    files.write_file(common, common / name, data)

    def _update_stash(self, stash: list[state.StashEntry]) -> None:
        before, after = ({it.commit for it in each} for each in (self._copy.stash, stash))
        present = state.stash_in(self._copy.repository.common)
        for age, entry in reversed(list(enumerate(reversed(present)))):
            if entry.commit in before - after and entry.author == _SIGNATURE:
                drop = ("reflog", "delete", "--updateref", "--rewrite", f"{STASH}@{{{age}}}")
                self._git("the stash is in use", *drop)
                present.remove(entry)
                if not present:
                    self._git("the stash is in use", "update-ref", "-d", STASH)
        for entry in stash:
            if entry.commit not in before:
                add = ("update-ref", "--create-reflog", "-m", entry.message or "stash", STASH)
                self._git("the stash is in use", *add, entry.commit)

    def _move_refs(self, moved: dict[str, str]) -> None:
        rows = (
            f"update {name}\0{new}\0{self._copy.refs.get(name, '0' * len(new))}\0"
            for name, new in moved.items()
        )
        if moved:
            update = ("update-ref", "--no-deref", "--create-reflog", "-m", "by the agent", "-z")
            self._git("a branch was moved meanwhile", *update, "--stdin", stdin="".join(rows))

    def _is_same_index(self, before: bytes | None) -> bool:
        """An editor runs `git status` at any time, which rewrites the index with the same files."""
        now = state.read(self._real, "index")
        return now == before or self._entries(now) == self._entries(before)

    def _is_same_tip(self) -> bool:
        """Committing what was already staged changes neither HEAD's text nor the index."""
        branch = _head_of(self._copy.working_state).strip().removeprefix("ref: ")
        listing = ("for-each-ref", "--format=%(objectname)%00", "--", branch)
        tip = self._git("the branch cannot be read", *listing)[:1] or [""]
        return tip[0].strip() == self._copy.refs.get(branch, "")

    def _only_refreshed(self, after: dict[str, bytes]) -> bool:
        """As by `git status`, which is no loss."""
        before = self._copy.working_state
        is_same = self._entries(after.get("index")) == self._entries(before.get("index"))
        return is_same and after.keys() == before.keys()

    def _check_index(self, index: bytes | None, before: bytes | None) -> None:
        """The user's git would write wherever an entry says."""
        if index == before:
            return
        for name, data in state.working_state(self._copy.folder).items():
            if name.startswith("sharedindex.") and not os.path.lexists(self._real / name):
                files.write_file(self._real, self._real / name, data)
        for row in filter(None, self._entries(index)):
            if {"", "..", ".git"}.intersection(row.partition("\t")[2].lower().split("/")):
                raise BylineError("the index names a path outside the working tree")

    def _entries(self, index: bytes | None) -> list[str]:
        if index is None:
            return [""]
        trial = self._real / "index.byline"
        files.write_file(self._real, trial, index)
        try:
            return self._git("the index is damaged", "ls-files", "--stage", "-z", index=trial)
        finally:
            trial.unlink()

    def _write_state(self, before: dict[str, bytes], after: dict[str, bytes], log: bytes) -> None:
        real = self._real
        for name in before.keys() - after.keys() - {"logs/HEAD"}:
            parent, _, base = f"./{name}".rpartition("/")
            with suppress(FileNotFoundError), files.open_folder(real, os.fsencode(parent)) as it:
                os.unlink(base, dir_fd=it)
            if name.count("/") == 1:
                with suppress(OSError):  # Git takes an empty folder for a rebase under way.
                    os.rmdir(real / parent)
        for name, data in after.items():
            if data == before.get(name) or _NAMES_A_PROGRAM.fullmatch(name):
                continue
            if name == "logs/HEAD":
                data = log + data[len(before.get(name, b"")) :]
            elif "todo" in name:
                data = _EXEC_LINE.sub(b"", data)
            files.write_file(real, real / name, data)
            if name == "index":
                changed = (self._copy.folder / name).lstat().st_mtime_ns
                os.utime(real / name, ns=(changed, changed), follow_symlinks=False)

    @contextmanager
    def _index_lock(self) -> Iterator[None]:
        lock = self._real / "index.lock"
        for _ in range(20):
            with suppress(FileExistsError):
                lock.touch(exist_ok=False)
                break
            time.sleep(0.1)
        else:
            raise BylineError(f"another git process holds {lock}")
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)

    def _git(
        self, failure: str, *arguments: str, stdin: str | int = "", index: Path | None = None
    ) -> list[str]:
        options = ("-c", f"user.name={_SIGNATURE}", "-c", "user.email=byline@localhost")
        given = os.fsencode(stdin) if isinstance(stdin, str) else stdin
        answer = ask_git(
            self._real,
            self._boundary,
            *options,
            *arguments,
            stdin=given,
            index=index,
            seconds=_SECONDS,
        )
        if answer is None:
            raise BylineError(failure)
        return answer


def _head_of(working_state: dict[str, bytes]) -> str:
    return os.fsdecode(working_state.get("HEAD", b""))


@contextmanager
def _opened(folder: Path, name: str) -> Iterator[int]:
    parent, _, base = name.rpartition("/")
    with files.open_folder(folder, os.fsencode(parent)) as inner:
        descriptor = os.open(base, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=inner)
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise BylineError("an object is damaged")
        yield descriptor
    finally:
        os.close(descriptor)


def _has_hash(compressed: bytes, name: str) -> bool:
    """An object under another's name would take that one's place when it is fetched."""
    digest, stream = hashlib.new("sha1" if len(name) == 40 else "sha256"), zlib.decompressobj()
    try:
        for start in range(0, len(compressed), 2**14):
            digest.update(stream.decompress(compressed[start : start + 2**14]))
    except zlib.error:
        return False
    return stream.eof and not stream.unused_data and digest.hexdigest() == name
