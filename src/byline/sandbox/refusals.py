"""Telling the model why the sandbox made a command fail, and what to do instead. No I/O.

Programs report a refusal as any other error, so these go by the usual wording of each.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from byline.sandbox.boundary import IN_PLAN_MODE, Boundary, PathSet
from byline.sandbox.process import CommandLimits, Outcome
from byline.sandbox.workspace import Sandbox

_MOST_HINTS = 3
_READ_ONLY = re.compile(r"(?i)read-only file ?system|\bEROFS\b")
_GIT_CONFIG = re.compile(r"could not (write|lock) config file|\.git/config.*resource busy")
_NEW_WORKTREE = re.compile(r"could not create .*directory of .*/worktrees/.*Read-only file system")
_NO_REPOSITORY = re.compile(r"fatal: not a git repository")
_NO_ROUTE = re.compile(
    r"(?i)could not resolve host|temporary failure (in name resolution|resolving)|EAI_AGAIN"
    r"|name or service not known|network is unreachable|ENETUNREACH|getaddrinfo ENOTFOUND"
)
_WANTS_ROOT = re.compile(
    r"(^|[;&|(\n])\s*(sudo|su|(apt|apt-get|dnf|yum|apk) [^;&|\n]*\b(install|update|add))\b"
)
_NO_MEMORY = re.compile(r"(?i)\bMemoryError\b|cannot allocate memory|out of memory|std::bad_alloc")
_NOT_THERE = re.compile(r"(?i)no such file or directory|permission denied|\bENOENT\b|\bEACCES\b")
_PATH = re.compile(r"""(?<![\w./:~-])/[^\s'"`‘’:,;()<>|&]+""")  # noqa: RUF001
_USERS_FOLDERS = PathSet(("/home", "/root", "/Users", "/mnt", "/media", "/srv", "/var", "/opt"))


def explain(command: str, outcome: Outcome, sandbox: Sandbox, limits: CommandLimits) -> list[str]:
    """Lines to follow the command's output."""
    boundary, backend, network = sandbox.boundary, sandbox.backend.name, sandbox.network
    if backend == "none":
        return []
    # A command that succeeded may only have printed an error's words, as from a log. But a pipe
    # or a later command hides a failure, so its last lines count.
    lines = outcome.output.splitlines()
    output = "\n".join(lines if outcome.status else lines[-5:])
    hints = [*_about_writing(output, boundary), *_about_git(output, boundary, backend)]
    if _NO_ROUTE.search(output):
        hints.append(_about_network(bool(network and network.gate and not network.problem)))
    if backend != "vm" and _WANTS_ROOT.search(command) and _failed(outcome, output):
        hints.append(
            "There is no root here, so sudo and system packages cannot work. Use pip, npm -g, "
            "cargo or go, or unpack a program in ~/.local. Otherwise ask the user to install it."
        )
    if "memory" in (outcome.stopped_for or "") or (outcome.status and _NO_MEMORY.search(output)):
        hints.append(
            f"A command may use {limits.memory_mb} MB. Work in smaller pieces or with fewer "
            "jobs, or ask the user to raise command_memory_mb under [limits] in config.toml."
        )
    if not hints and backend != "vm":
        hints += _about_reading(command, output, boundary)
    return [f"[Sandbox: {hint}]" for hint in hints[:_MOST_HINTS]]


def _failed(outcome: Outcome, output: str) -> bool:
    return bool(outcome.status or re.search(r"(?m)not found|^E: |^sudo: ", output))


def _about_writing(output: str, boundary: Boundary) -> Iterator[str]:
    if _NEW_WORKTREE.search(output) and not boundary.is_read_only:
        yield "A worktree cannot be added here. For a second copy, use `git clone . /tmp/NAME`."
        return
    if _GIT_CONFIG.search(output) and not boundary.is_read_only:
        yield (
            "Git's config and hooks are read-only, since git runs what they name outside the "
            "sandbox. Use `git -c KEY=VALUE` or a remote's address, or ask the user."
        )
        return
    refused = "\n".join(filter(_READ_ONLY.search, output.splitlines()))
    if not refused:
        return
    paths = [Path(os.path.normpath(it)) for it in _PATH.findall(refused)]
    in_git = bool(re.search(r"\.git/|index\.lock", refused))
    is_outside = "../" in refused or any(not it.is_relative_to(boundary.workspace) for it in paths)
    if boundary.is_read_only and (in_git or not is_outside):
        yield IN_PLAN_MODE
    elif in_git and boundary.is_git_read_only:
        yield "A private session cannot stage or commit, since a commit may later be pushed."
    elif in_git and any(it.tree in boundary.workspace.parents for it in boundary.repositories):
        yield (
            "The workspace is only a part of this repository, so git is read-only. Ask the user "
            "to commit, or to start Byline at the repository's top."
        )
    elif is_outside and not in_git:
        places = "the workspace, ~ and /tmp" if boundary.home else "the workspace and /tmp"
        yield (
            f"Only {places} can be written, and the user sees only the workspace. Write there, "
            "or ask the user to make this change."
        )
    else:
        yield (
            "That path is read-only, since it is later used outside the sandbox, as git's hooks "
            "are. Ask the user to change it."
        )


def _about_git(output: str, boundary: Boundary, backend: str) -> Iterator[str]:
    if not _NO_REPOSITORY.search(output):
        return
    if len(boundary.visible_repositories) < len(boundary.repositories):
        yield "Git's history is hidden, since it holds copies of private files. Work without git."
    elif backend != "bubblewrap":
        yield "If git's folder lies outside the workspace, this sandbox cannot show it."


def _about_network(has_gate: bool) -> str:
    if not has_gate:
        return "Commands have no network in this session. Work with what is here."
    return (
        "There is no DNS or direct network, only the HTTP proxy in $https_proxy. Use a program "
        "that honours it, and https:// in place of ssh."
    )


def _about_reading(command: str, output: str, boundary: Boundary) -> list[str]:
    """Only for a path that the command itself names, since programs look in many places."""
    is_shown, is_private = PathSet(boundary.shown), PathSet(boundary.private)
    for line in filter(_NOT_THERE.search, output.splitlines()):
        for path in _PATH.findall(line):
            is_outside = _USERS_FOLDERS(path) and not is_shown(path)
            if path in command and not is_private(path) and (is_outside or boundary.hides(path)):
                return [
                    f"{path} is not shown here, whether or not it exists. Ask the user to copy it "
                    "into the workspace, or to name its folder in [sandbox] mounts in config.toml."
                ]
    return []
