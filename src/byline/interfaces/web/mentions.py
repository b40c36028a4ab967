"""Finding the workspace's files that an answer names."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from byline.core.errors import BylineError
from byline.interfaces.web import markup
from byline.interfaces.web.files import privacy_of
from byline.interfaces.web.markup import FileLink
from byline.interfaces.web.pages import link
from byline.sandbox.boundary import Denied
from byline.sandbox.privacy import PrivacyGuard
from byline.server.sessions.manager import SessionManager
from byline.store.sessions.records import SessionInfo

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_SCHEME = re.compile(r"(?i)(sandbox|file):(//(localhost)?(?=/)|//)?")
_LINE = re.compile(r"(:\d+){1,2}(-\d+)?$|#[^/]*$")
_CUSTOMARY_ROOTS = ("/mnt/data/", "/workspace/")  # What models are used to from other products.


def files_named(manager: SessionManager, info: SessionInfo, text: str) -> dict[str, FileLink]:
    if named := markup.mentions(text):
        with suppress(BylineError, OSError):  # The workspace may be gone.
            return file_links(named, info.id, privacy_of(manager, info.workspace), info.private)
    return {}


def file_links(
    mentions: Iterable[str], session: str, privacy: PrivacyGuard, is_private: bool
) -> dict[str, FileLink]:
    """For those that name something. Only a private conversation's may name a private path."""
    found, workspace = {}, privacy.boundary.workspace
    for mention in mentions:
        path = _locate(mention, privacy)
        if not path or (not is_private and privacy.is_private(path)):
            continue
        name = str(path.relative_to(workspace))
        is_picture = path.suffix.lower() in _PICTURES and path.is_file()
        picture = link(f"/c/{session}/raw", path=name, picture=1) if is_picture else None
        found[mention] = FileLink(name, link(f"/c/{session}/files", path=name), picture)
    return found


def _locate(mention: str, privacy: PrivacyGuard) -> Path | None:
    for name in _readings(mention):
        with suppress(Denied, OSError, ValueError):
            path = privacy.boundary.locate(name)
            # A word such as `tests` is seldom meant as a folder.
            is_folder = "/" in name and path != privacy.boundary.workspace and path.is_dir()
            if is_folder or os.path.isfile(path):
                return path
    return None


def _readings(mention: str) -> Iterator[str]:
    """The paths that it could mean, the most literal first."""
    scheme = _SCHEME.match(mention)
    written = mention[scheme.end() :] if scheme else mention
    for name in dict.fromkeys((written, unquote(written), unquote(_LINE.sub("", written)))):
        yield name
        yield from (name.removeprefix(it) for it in _CUSTOMARY_ROOTS if name.startswith(it))
        if scheme and scheme[1].lower() == "sandbox":
            yield name.lstrip("/")
