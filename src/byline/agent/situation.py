"""What a model is told of where and when it works."""

import os
import platform
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from byline.agent.entries import Note
from byline.agent.runtime import SessionRuntime
from byline.core.config import Settings
from byline.core.errors import BylineError
from byline.core.system import timetable
from byline.core.text import plural
from byline.sandbox.process import CommandLimits

_LONG_PAUSE = timedelta(hours=1)
# Only a count, since the names may be private. It runs in the sandbox, as a repository's config
# can name programs.
_GIT_STATE = (
    "set -e -o pipefail; export GIT_OPTIONAL_LOCKS=0; changed=$(git status --porcelain . | wc -l); "
    'echo "$changed $(git branch --show-current)"'
)
_GIT_LIMITS = CommandLimits(seconds=3, memory_mb=1024, output=2000)


def now_in_words(settings: Settings) -> str:
    zone = timetable.check_zone(settings.timezone or timetable.local_zone())
    return f"{datetime.now(ZoneInfo(zone)):%A %Y-%m-%d %H:%M} ({zone})"


def time_passed(last_active: str, settings: Settings) -> list[Note]:
    """A session keeps its prompt, and with it the time at which it began."""
    if datetime.now(UTC) - datetime.fromisoformat(last_active) < _LONG_PAUSE:
        return []
    return [Note(f"It is now {now_in_words(settings)}.")]


async def describe(runtime: SessionRuntime) -> str:
    lines = [
        f"Workspace: {runtime.workspace}",
        f"System: {_system(runtime)}",
        f"Time at the start: {now_in_words(runtime.settings)}",
        f"Git at the start: {await _git_state(runtime)}",
    ]
    if venv := _virtual_environment(runtime):
        lines.append(f"Virtual environment: {venv}, not activated. Run {venv}/bin/python.")
    return "\n".join(lines)


def _virtual_environment(runtime: SessionRuntime) -> str | None:
    if runtime.kind == "vm":  # Its Python is not the one that made the environment.
        return None
    found = (
        it for it in (".venv", "venv") if os.path.isfile(runtime.workspace / it / "pyvenv.cfg")
    )
    return next(found, None)


def _system(runtime: SessionRuntime) -> str:
    name = "Debian" if runtime.kind == "vm" else platform.system()
    if name == "Linux":
        with suppress(OSError):
            name = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{name}, {platform.machine()}"


async def _git_state(runtime: SessionRuntime) -> str:
    folders = (runtime.workspace, *runtime.workspace.parents)
    if not any((folder / ".git").exists() for folder in folders):
        return "no repository"
    # A virtual machine would have to boot first.
    if runtime.backend and runtime.backend.name not in ("none", "vm"):
        with suppress(BylineError, OSError):
            # The session's own sandbox, since only that shows a git folder outside the workspace.
            with runtime.writing_allowed(False):
                async with runtime.sandbox(writes=False) as sandbox:
                    outcome = await replace(sandbox, network=None).run(_GIT_STATE, _GIT_LIMITS)
            changed, _, branch = outcome.output.strip().rpartition("\n")[2].partition(" ")
            if not outcome.status and changed.isdecimal():
                where = f"branch {branch[:100]}" if branch else "a detached HEAD"
                return f"{where}, with {plural(int(changed), 'uncommitted change')}"
    return "a repository, in a state that is not known"
