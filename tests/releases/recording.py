"""A release's folder: its home as text, and what it printed. `record.py` makes one.

store.sql       the SQLite store
files.json      the rest of the home, and the workspace, with modes and empty folders
facts.json      the ids and the token that a user would know
stored.json     what the release said of that home
interface.json  its commands, routes and JSON fields
"""

import base64
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.releases.scenario import list_files

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/interface.json"))
_NOT_KEPT = ("home/byline.db", "home/run", "home/proxy.log")


def save(byline, release, name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False)
    (HERE / release / name).write_text(byline.to_placeholders(text) + "\n", "utf-8")


def load(byline, release, name):
    return json.loads(byline.from_placeholders((HERE / release / name).read_text("utf-8")))


def save_home(byline, release):
    with closing(sqlite3.connect(byline.home / "byline.db")) as store:
        dump = "".join(f"{line}\n" for line in store.iterdump())
    (HERE / release / "store.sql").write_text(byline.to_placeholders(dump), "utf-8")
    files = {}
    for folder in (byline.home, byline.workspace):
        for name, file in list_files(folder).items():
            if not (path := f"{folder.name}/{name}").startswith(_NOT_KEPT):
                files[path] = _as_text(file)
    save(byline, release, "files.json", files)


def restore_home(byline, release):
    """Puts the home back as the release left it, but for the folder that it is in and its ports."""
    byline.home.mkdir(mode=0o700)
    byline.workspace.mkdir()
    for name, file in load(byline, release, "files.json").items():
        path = byline.root / name
        if "text" in file:
            path.write_bytes(file["text"].encode())
        elif "base64" in file:
            path.write_bytes(base64.b64decode(file["base64"]))
        else:
            path.mkdir()
        path.chmod(int(file["mode"], 8))
    dump = (HERE / release / "store.sql").read_text("utf-8")
    with closing(sqlite3.connect(byline.home / "byline.db")) as store:
        store.executescript(byline.from_placeholders(dump))
        _fit_marks_to_their_depth(store)
    (byline.home / "byline.db").chmod(0o600)


def _fit_marks_to_their_depth(store):
    """A mark has an inode for each folder above it, and here there may be more or fewer."""
    with store:
        for path, above in store.execute("SELECT path, above FROM marks").fetchall():
            depth = path.count(b"/")
            fitted = (json.loads(above) + [[None, None]] * depth)[:depth]
            store.execute("UPDATE marks SET above = ? WHERE path = ?", [json.dumps(fitted), path])


def _as_text(file):
    try:
        return {"mode": file["mode"], "text": base64.b64decode(file["base64"]).decode()}
    except (KeyError, UnicodeDecodeError):
        return file
