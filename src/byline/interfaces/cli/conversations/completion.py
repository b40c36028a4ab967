"""What the text before the cursor could go on as: a command, its argument, or an `@file`."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from byline.core.skipped_folders import CACHE_MARKERS, SKIPPED_BY_SEARCH
from byline.core.system.files import expand, is_utf8
from byline.interfaces.cli.conversations.frontend import Arguments
from byline.interfaces.cli.conversations.mentions import as_mention
from byline.interfaces.cli.conversations.slash_commands import COMMANDS
from byline.interfaces.cli.terminal.suggestion import Suggestion

_MENTION = re.compile(r'(?<![^\s(\[])@(?:"([^"\n]*)|([^\s"]*))$')
_TAKE_ANY_FILE = ("/attach", "/seen")
_MOST_FILES = 20_000
_MOST_SUGGESTIONS = 50
_LISTING_SECONDS = 5


class Completer:
    """With no `arguments`, which say what can follow each command, it offers only files."""

    def __init__(self, workspace: Callable[[], str]) -> None:
        self.arguments: Arguments = {}
        self._workspace = workspace
        self._listing: tuple[str, float, list[str]] = ("", 0, [])

    def suggest(self, before: str) -> list[Suggestion]:
        if self.arguments and re.fullmatch(r"/[A-Za-z]*", before):
            names = [name for name in COMMANDS if name.startswith(before.lower())]
            return [
                Suggestion(f"{name} ", name, COMMANDS[name].purpose, len(before))
                for name in sorted(names, key=lambda name: name != before)
            ]
        if mention := _MENTION.search(before):
            typed = mention[1] or mention[2] or ""
            return [
                Suggestion(_mention_of(name), name, replaces=len(mention[0]))
                for name in _best(typed, self._files(typed))
            ]
        command, space, typed = before.partition(" ")
        names = []
        if space and command in self.arguments:
            names = _best(typed, self.arguments[command]())
        elif space and self.arguments and command in _TAKE_ANY_FILE:
            names = _best(typed, self._files(typed))
        return [] if typed in names else [Suggestion(it, it, replaces=len(typed)) for it in names]

    def _files(self, typed: str) -> list[str]:
        """The workspace's, or those of the folder that is being typed if it lies outside."""
        workspace = self._workspace()
        if typed.startswith(("/", "~/", "./", "../")):
            folder = typed[: typed.rindex("/") + 1]
            return [folder + name for name in _names_in(Path(workspace) / expand(folder))]
        listed, when, names = self._listing
        if listed != workspace or time.monotonic() - when > _LISTING_SECONDS:
            names = list(islice(_walk(Path(workspace)), _MOST_FILES))
            self._listing = workspace, time.monotonic(), names
        return names


def _mention_of(name: str) -> str:
    """A folder's is left open, for the rest of the path."""
    return as_mention(name).removesuffix('"') if name.endswith("/") else f"{as_mention(name)} "


def _best(typed: str, names: Iterable[str]) -> list[str]:
    """Those that begin with it, then those that hold it, then those with its letters in order."""
    wanted = typed.lower()
    in_order = re.compile("".join(f"[^{it}]*+{it}" for it in map(re.escape, wanted)))

    def rank(name: str) -> tuple[bool, ...]:
        whole = name.lower()
        last = whole.rpartition("/")[2]
        is_start = whole.startswith(wanted) or last.startswith(wanted)
        return whole != wanted, not is_start, wanted not in whole, whole.startswith(".")

    matching = (name for name in names if in_order.match(name.lower()))
    return sorted(matching, key=rank)[:_MOST_SUGGESTIONS]


def _walk(workspace: Path) -> Iterator[str]:
    """The shallowest first, so that a huge tree loses only its deepest files."""
    folders = deque([""])
    while folders:
        names = _names_in(workspace / (folder := folders.popleft()))
        for name in names if CACHE_MARKERS.isdisjoint(names) else ():
            if not name.endswith("/"):
                yield folder + name
            elif (
                name[:-1] not in SKIPPED_BY_SEARCH and not (workspace / folder / name).is_symlink()
            ):
                folders.append(folder + name)


def _names_in(folder: Path) -> list[str]:
    """A folder's name ends in a slash."""
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        return sorted(it.name + "/" * it.is_dir() for it in entries if is_utf8(it.name))
    return []
