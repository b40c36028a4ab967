"""The copy of an outside git folder that one command is given in its place.

The real folder is shared with files that are not the agent's: other branches, other working trees,
hooks and config. So a command gets a repository of its own, which borrows the real objects
read-only. `write_back` then takes from it what the command may change.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from byline.core.errors import BylineError
from byline.sandbox.boundary import Boundary, Mount, OutsideRepository
from byline.sandbox.git import state
from byline.sandbox.git.repositories import ask_git, settings

_BORROWED = "borrowed-objects"
# Settings that git needs in order to read the repository rightly, and that hold no secret.
_KEPT_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|ignorecase|precomposeunicode|symlinks|autocrlf|eol"
    r"|sparsecheckout\w*|hookspath)|extensions\.(objectformat|partialclone)|pull\.(rebase|ff)"
    r"|remote\..+\.(url|fetch|promisor|partialclonefilter)|branch\..+\.(remote|merge|rebase)"
    r"|submodule\.(.+\.)?(url|active|ignore)"
)
_FOLDERS = ("refs/heads", "hooks", "modules", "worktrees", _BORROWED)
_SHARED_FILES = ("shallow", "info/exclude", "info/attributes")


class GitCopy(Struct, frozen=True):
    """A copy, and what it held before the command ran."""

    repository: OutsideRepository
    folder: Path
    is_writable: bool
    refs: dict[str, str]
    checked_out_elsewhere: frozenset[str]
    stash: list[state.StashEntry]
    working_state: dict[str, bytes]

    def mounts(self, boundary: Boundary) -> Iterator[Mount]:
        real, common = self.repository.folder, self.repository.common
        yield Mount(self.folder, real, self.is_writable)
        # A submodule or a worktree that was added there would be lost with the copy.
        for name in ("config", "modules", "worktrees"):
            yield Mount(self.folder / name, real / name)
        yield Mount(common / "objects", real / _BORROWED)
        has_hooks = (common / "hooks").is_dir() and not (common / "hooks").is_symlink()
        yield Mount((common if has_hooks else self.folder) / "hooks", real / "hooks")
        yield from (Mount(path, path) for path in _files_above(self.repository, boundary))


def make_copy(repository: OutsideRepository, folder: Path, boundary: Boundary) -> GitCopy:
    real, common = repository.folder, repository.common
    listed = ask_git(
        real, boundary, "for-each-ref", "--format=%(refname)%00%(objectname)%00%(symref)%00"
    )
    if listed is None or (common / "reftable").exists():
        raise BylineError(f"Git's folder {real} could not be read.")
    rows = list(zip(map(str.strip, listed[::3]), listed[1::3], listed[2::3], strict=False))
    refs = {it: to for it, to, link in rows if not link and not it.startswith("refs/bisect/")}
    working_state, others = state.working_state(real), _other_heads(repository)
    contents = {
        "config": "".join(_config(repository, boundary)),
        "objects/info/alternates": f"../{_BORROWED}\n",
        "packed-refs": "".join(f"{target} {name}\n" for name, target in refs.items()),
        **{name: f"ref: {link}\n" for name, _, link in rows if link},
    }
    for number, branch in enumerate(others):  # So that git refuses to check these out.
        entry = {"HEAD": f"ref: {branch}", "commondir": "../..", "gitdir": "/elsewhere/.git"}
        entry["locked"] = "It is outside the sandbox."
        contents |= {f"worktrees/{number}/{name}": f"{text}\n" for name, text in entry.items()}
    data: dict[str, bytes | None] = {name: os.fsencode(text) for name, text in contents.items()}
    data |= {name: state.read(common, name) for name in (*_SHARED_FILES, f"logs/{state.STASH}")}
    data |= working_state | {"info/sparse-checkout": state.read(real, "info/sparse-checkout")}
    if log := data.get("logs/HEAD"):
        data["logs/HEAD"] = os.fsencode(state.without_logins(os.fsdecode(log)))
        working_state["logs/HEAD"] = data["logs/HEAD"] or b""
    inner = (it.folder for it in boundary.repositories if real in it.folder.parents)
    for name in (*_FOLDERS, *(str(it.relative_to(real)) for it in inner)):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, content in data.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    if "index" in working_state:  # Git trusts only the entries that are older than the index.
        changed = (real / "index").stat().st_mtime_ns
        os.utime(folder / "index", ns=(changed, changed))
    is_whole = repository.tree.is_relative_to(boundary.workspace)
    if not is_whole:
        _skip_the_rest(repository, folder, boundary)
    is_writable = is_whole and not (boundary.is_read_only or boundary.is_git_read_only)
    stash = state.stash_in(folder)
    return GitCopy(repository, folder, is_writable, refs, others, stash, working_state)


def _config(repository: OutsideRepository, boundary: Boundary) -> Iterator[str]:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", state.without_logins(text)) + '"'

    for _, key, value in settings(repository.folder, boundary):
        if _KEPT_SETTING.fullmatch(key) and "\n" not in value:
            section, *middle, name = key.split(".")
            subsection = f" {quoted('.'.join(middle))}" if middle else ""
            yield f"[{section}{subsection}]\n\t{name} = {quoted(value or 'true')}\n"
    yield "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"


def _other_heads(repository: OutsideRepository) -> frozenset[str]:
    common, heads = repository.common, []
    others = [common, *common.glob("worktrees/*")]
    is_bare = repository.common.name != ".git" and not (common / "index").exists()
    for folder in others[is_bare:]:
        if folder != repository.folder:
            heads.append(state.read(folder, "HEAD") or b"")
            heads.append(state.read(folder, "rebase-merge/head-name") or b"")
    names = (os.fsdecode(head).strip().removeprefix("ref: ") for head in heads)
    return frozenset(name for name in names if name.startswith("refs/heads/"))


def _skip_the_rest(repository: OutsideRepository, folder: Path, boundary: Boundary) -> None:
    """Or `git status` would list every file outside the workspace as deleted."""
    inside = f"{boundary.workspace.relative_to(repository.tree)}/"
    names = ask_git(folder, boundary, "ls-files", "--stage", "-z") or []
    rows = (row.partition("\t") for row in names if row)
    rest = [name for facts, _, name in rows if facts.endswith(" 0") and not name.startswith(inside)]
    change = ("update-index", "--skip-worktree", "-z", "--stdin")
    ask_git(folder, boundary, *change, stdin=os.fsencode("".join(f"{it}\0" for it in rest)))


def _files_above(repository: OutsideRepository, boundary: Boundary) -> Iterator[Path]:
    """Those between the top of the tree and the workspace that tell git how to read it."""
    for parent in boundary.workspace.parents:
        for name in (".git", ".gitignore", ".gitattributes", ".gitmodules", ".mailmap"):
            path = parent / name
            is_plain = parent.is_relative_to(repository.tree) and not path.is_symlink()
            if is_plain and path.is_file() and not boundary.hides(path):
                yield path
