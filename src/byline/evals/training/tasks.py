"""Reading a file of tasks for rollouts. No I/O."""

import math
import re
from pathlib import PurePosixPath
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from byline.core.errors import BylineError, UsageError, did_you_mean
from byline.core.system.files import decode_text
from byline.sandbox.process import Outcome
from byline.sandbox.workspace import check_command

NonBlank = Annotated[str, Meta(pattern=r"\S")]

_SCORE = re.compile(r"score\s*[:=]\s*(\S+)", re.IGNORECASE)


class Task(Struct, frozen=True, forbid_unknown_fields=True):
    """One line of a file of tasks: a prompt, and the command that scores an attempt at it."""

    prompt: NonBlank
    check: NonBlank
    id: NonBlank | int | None = None
    files: dict[str, str] = {}
    setup: str = ""
    check_files: dict[str, str] = {}  # Written only once the attempt is over.


def read_tasks(data: bytes, source: str) -> dict[str, Task]:
    """By id, which is the line's number if it has none."""
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{source}, line {line}: it is not UTF-8.") from None
    tasks: dict[str, Task] = {}
    for number, written in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not (written := written.lstrip("\ufeff").strip()):
            continue
        try:
            task = _task(written)
            if (name := str(number if task.id is None else task.id)) in tasks:
                raise UsageError(f"the id {name[:64]!r} is used twice")
        except (BylineError, ValueError, RecursionError) as error:
            ending = "" if str(error).endswith((".", "?")) else "."
            raise UsageError(f"{source}, line {number}: {error}{ending}") from None
        tasks[name] = task
    if not tasks:
        raise UsageError(f"{source} has no tasks. Each line is an object with prompt and check.")
    return tasks


def score(checked: Outcome) -> float:
    """What the check's last line says, or else 1 if it succeeded."""
    last = checked.output.rstrip().rpartition("\n")[2].strip()
    if checked.stopped_for or not (stated := _SCORE.fullmatch(last)):
        return float(not checked.status and not checked.stopped_for)
    try:
        if math.isfinite(value := float(stated[1])):
            return value
    except ValueError:
        pass
    raise BylineError(f"The check's score, {stated[1][:40]!r}, is not a number.")


def _task(written: str) -> Task:
    try:
        fields = msgspec.json.decode(written)
    except msgspec.DecodeError as error:
        raise UsageError(f"each line must be one whole JSON object. {error}") from None
    if not isinstance(fields, dict):
        raise UsageError("a task must be an object, with prompt and check")
    fields = {name.strip().lower(): value for name, value in fields.items() if value is not None}
    for name in fields.keys() - {*Task.__struct_fields__}:
        advice = did_you_mean(name, Task.__struct_fields__)
        raise UsageError(f"a task has no field {name[:64]!r}.{advice}")
    for name in ("prompt", "check"):
        if not isinstance(fields.get(name), str) or not fields[name].strip():
            raise UsageError(f"a task needs a {name}, which is some text")
    task = msgspec.convert(fields, Task)
    for command in (task.setup, task.check):
        check_command(command)
    for name in (*task.files, *task.check_files):
        path = PurePosixPath(name)
        if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in name:
            raise UsageError(f"the file {name[:100]!r} must be a path inside the workspace")
    return task
