"""What each server last offered, kept so that a session need not start it to find out."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import msgspec
from msgspec import Struct

from byline.agent.mcp.entries import ServerConfig
from byline.core.conversation import Tool
from byline.core.system.files import write_private

_TOOLS_SECONDS = 24 * 3600
_FAILURE_SECONDS = 5 * 60


class Listing(Struct, frozen=True):
    """A server's tools, or why it did not start."""

    tools: tuple[Tool, ...] = ()
    failure: str = ""
    read_only: tuple[str, ...] = ()  # The tools that it says change nothing.
    has_resources: bool = False  # It lists some.
    reads_resources: bool = False  # Its results may link to some that it does not list.


def recall(folder: Path, entry: ServerConfig) -> Listing | None:
    path = _path(folder, entry)
    try:
        listing = msgspec.json.decode(path.read_bytes(), type=Listing)
        age = abs(time.time() - path.stat().st_mtime)
    except (OSError, ValueError):
        return None
    return listing if age < (_FAILURE_SECONDS if listing.failure else _TOOLS_SECONDS) else None


def remember(folder: Path, entry: ServerConfig, listing: Listing) -> None:
    with suppress(OSError, ValueError):  # Without it, the next session only starts more slowly.
        folder.mkdir(mode=0o700, exist_ok=True)
        write_private(_path(folder, entry), msgspec.json.encode(listing))
        for path in folder.glob("*.json"):
            if time.time() - path.stat().st_mtime > _TOOLS_SECONDS:
                path.unlink()


def _path(folder: Path, entry: ServerConfig) -> Path:
    return folder / f"{hashlib.sha256(json.dumps(asdict(entry)).encode()).hexdigest()[:32]}.json"
