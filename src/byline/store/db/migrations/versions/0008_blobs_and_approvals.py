"""Blobs, stored approvals, and results that say what they are without their tool's name."""

import hashlib
import json
import os
from base64 import b64decode
from typing import Any

from alembic import op
from sqlalchemy import Column, ForeignKey, LargeBinary, Text, text

revision = "0008"
down_revision = "0007"

Json = dict[str, Any]

_VIA = {
    "bash": "a shell command",
    "start": "a shell command",
    "process": "a shell command",
    "subagent": "a subagent's answer",
    "recall": "a search of past conversations",
}
_ROWS = text("SELECT position, entry FROM transcript WHERE session = :session ORDER BY position")
_REPLACE = text("UPDATE transcript SET entry = :entry WHERE session = :session AND position = :at")


def upgrade() -> None:
    blobs = op.create_table(
        "blobs",
        Column("session", Text, ForeignKey("sessions.id"), primary_key=True),
        Column("digest", Text, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "approvals",
        Column("id", Text, primary_key=True),
        Column("root", Text, nullable=False),
        Column("process", Text),
        Column("request", Text, nullable=False),
        Column("decision", Text),
    )
    op.create_index("approvals_root", "approvals", ["root"])
    # Live events of turns under way, in a form that is no longer read. Questions are asked again.
    op.execute("DELETE FROM mail WHERE topic <> 'stop'")

    connection = op.get_bind()
    for session, workspace in connection.execute(text("SELECT id, workspace FROM sessions")).all():
        calls: dict[str, Json] = {}
        files: dict[str, bytes] = {}
        for position, stored in connection.execute(_ROWS, {"session": session}).all():
            try:
                entry = _upgraded(json.loads(stored), calls, workspace, files)
            except (ValueError, LookupError, TypeError):
                continue  # A damaged entry stays as it is, and must not keep the store shut.
            if entry:
                written = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
                connection.execute(_REPLACE, {"entry": written, "session": session, "at": position})
        for digest, data in files.items():
            connection.execute(blobs.insert().values(session=session, digest=digest, data=data))


def _upgraded(
    entry: Json, calls: dict[str, Json], workspace: str, files: dict[str, bytes]
) -> Json | None:
    """None if it stays as it is. Adds to `calls` and `files`."""
    if entry["type"] == "answered":
        calls.update({it["id"]: it for it in entry["message"]["parts"] if "arguments" in it})
    if entry["type"] in ("asked", "answered"):
        return entry if _move_files(entry["message"]["parts"], files) else None
    if entry["type"] != "ran":
        return None
    result = entry["result"]
    _move_files([*result.get("images", ()), *result.get("documents", ())], files)
    _describe(entry, calls.get(result["call_id"], {"name": "", "arguments": ""}), workspace)
    return entry


def _move_files(parts: list[Json], files: dict[str, bytes]) -> bool:
    inline = [it for it in parts if it["type"] in ("image", "document") and it["data"]]
    for part in inline:
        data = b64decode(part["data"])
        part.update(data="", blob=hashlib.sha256(data).hexdigest())
        files[part["blob"]] = data
    return bool(inline)


def _describe(entry: Json, call: Json, workspace: str) -> None:
    result, name = entry["result"], call["name"]
    failed = result.get("is_error", False)
    if entry.get("sources") is None:  # From before sources were kept: only the call can tell.
        entry["sources"] = {}
        if name == "bash":
            entry["sources"]["reach"] = [workspace]
        elif not failed and (path := _path_in(call["arguments"])):
            entry["sources"]["files"] = [os.path.normpath(os.path.join(workspace, path))]
    if name in _VIA:
        entry["sources"]["via"] = _VIA[name]
    if failed and result["text"].startswith("The user did not allow this"):
        entry["details"] = {"type": "denied"}
    elif name == "plan" and not failed:
        lines = result["text"].split("\n")
        done = sum(line.startswith("- [x]") for line in lines)
        entry["details"] = {"type": "checklist", "steps": [it[6:] for it in lines], "done": done}


def _path_in(arguments: str) -> str | None:
    try:
        path = json.loads(arguments)["path"]
    except (ValueError, LookupError, TypeError):
        return None
    return path if isinstance(path, str) else None
