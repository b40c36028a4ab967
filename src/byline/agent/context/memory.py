"""Memory: Markdown files that the agent adds to, and that the user reads and edits.

The folders may be links. A file that is a link is never followed, so no note can stand for a
private one, and no private note can be written to an ordinary file.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from byline.agent.context import notes, paths, text_files
from byline.core.errors import BylineError, NotFound, UsageError
from byline.core.system.files import locked, write_private
from byline.sandbox.boundary import is_within

PROMPT_BYTES, SMALL_PROMPT_BYTES = 3000, 500  # Of the main files, in a system prompt.
_MAIN = "MEMORY.md"
_LONGEST_NOTE = 2000

SessionFilter = Callable[[str], bool]  # Whether a session's notes are to be left out.


def _nobody(session: str) -> bool:
    return False


class Memory:
    """The notes that a session may use. Only a private session sees the private ones."""

    def __init__(self, folder: Path, private: bool) -> None:
        self._ordinary, self._private = folder.resolve(), (folder / "private").resolve()
        if is_within(self._ordinary, self._private):
            raise BylineError(f"{folder / 'private'} must be a folder of its own.")
        self._write_folder = self._private if private else self._ordinary
        self._read_folders = [self._ordinary, self._private] if private else [self._ordinary]

    def remember(self, text: str, session: str, today: date) -> Path:
        if not notes.normalized(text) or len(text) > _LONGEST_NOTE:
            raise BylineError(f"A note must have from 1 to {_LONGEST_NOTE:,} characters.")

        def appended(old: str) -> str:
            if notes.normalized(text) in map(notes.normalized, notes.blocks(old)):
                return old
            first_line_end = re.search(r"\r\n?|\n", old)
            end = first_line_end[0] if first_line_end else "\n"
            gap = end if old and not old.endswith(("\r", "\n")) else ""
            return old + gap + notes.item(text, session, today) + end

        with self._lock():
            self._write_folder.mkdir(mode=0o700, exist_ok=True)
            path = _main_file(self._write_folder) or self._write_folder / _MAIN
            if path.is_symlink():
                raise BylineError(f"{path} is a link. Link its folder instead.")
            _rewrite(path, appended)
        return path

    def discard(self, text: str) -> int:
        """Removes the one list item that holds `text`. Returns 0 if none does."""
        if not (wanted := notes.normalized(text)):
            raise BylineError("Give some of the text of the note.")
        with self._lock():
            holding = [
                (path, block)
                for path, content in _texts(self._read_folders)
                for block in notes.blocks(content)
                if notes.is_item(block) and wanted in notes.normalized(block)
            ]
            # A change to an ordinary note would tell other sessions something of a private one.
            own = [(path, block) for path, block in holding if path.parent == self._write_folder]
            if holding and not own:
                raise BylineError(
                    "That note is not private, so a private session cannot remove it."
                )
            own = [(path, block) for path, block in own if notes.normalized(block) == wanted] or own
            if len(own) > 1:
                raise BylineError(
                    f"{len(own)} notes hold that text. Give more of the one to remove."
                )
            if own:
                path, unwanted = own[0]
                _remove(path, lambda block: block == unwanted)
        return len(own)

    def files(self) -> dict[str, str]:
        """Each one's text, by its name from the memory's folder. The main one is always there."""
        found = {self._name(path): text for path, text in _texts(self._read_folders)}
        return found if _main_file(self._ordinary) else {_MAIN: ""} | found

    def edit(self, name: str, change: Callable[[str], str]) -> None:
        with self._lock():
            paths = {
                self._name(path): path for folder in self._read_folders for path in _files(folder)
            }
            paths.setdefault(_MAIN, self._ordinary / _MAIN)
            if not (path := paths.get(name)):
                raise NotFound("The memory has no such file.")
            if path.is_symlink():
                raise BylineError(f"{path} is a link. Link its folder instead.")
            _rewrite(path, change)

    def write(self, name: str, change: Callable[[str], str]) -> None:
        """As `edit`, but it makes the file if need be."""
        if not (match := re.fullmatch(r"(private/)?(\w[\w .-]{0,59}\.[mM][dD])", name)):
            raise UsageError("Name the file as in notes.md or private/notes.md.")
        with self._lock():
            path = (self._private if match[1] else self._ordinary) / match[2]
            if path.is_symlink():
                raise UsageError(f"{path} is a link. Link its folder instead.")
            path.parent.mkdir(mode=0o700, exist_ok=True)
            _rewrite(path, change)
            if not path.exists():
                write_private(path, b"")

    def delete(self, name: str, check: Callable[[str], object]) -> None:
        """`check` is given the file's text, and raises if it is to stay."""
        with self._lock():
            for path, text in _texts(self._read_folders):
                if self._name(path) == name:
                    check(text)
                    return path.unlink()
        raise NotFound("The memory has no such file.")

    def forget_sessions(self, sessions: Iterable[str]) -> None:
        """Removes these sessions' notes. That includes private ones, as nothing is returned."""
        gone = set(sessions)
        if self._ordinary.is_dir():
            with self._lock():
                for path, content in _texts([self._ordinary, self._private], strict=True):
                    if gone & notes.writers(content):
                        _remove(path, lambda block: bool(gone & notes.writers(block)))

    def digest(self, budget: int, excludes: SessionFilter = _nobody) -> list[tuple[Path, str]]:
        """The main files, for the system prompt, within `budget` bytes together."""
        texts = {}
        for path in filter(None, map(_main_file, self._read_folders)):
            try:
                texts[path] = _without(excludes, text_files.plain(path.read_bytes()))
            except (BylineError, OSError) as error:
                texts[path] = f"[These notes cannot be read. {paths.first_sentence(error)}.]"
        # The shorter goes first, and leaves what it does not need to the other.
        for done, path in enumerate(sorted(texts, key=lambda path: len(texts[path]))):
            texts[path] = notes.digest(texts[path], budget // (len(texts) - done))
            budget -= len(texts[path].encode())
        return [(path, text) for path, text in texts.items() if text]

    def writers(self, shown: str) -> set[str]:
        """The sessions that wrote the notes which are quoted in `shown`."""
        shown = " ".join(shown.split()).casefold()
        blocks = (
            block for _, content in _texts(self._read_folders) for block in notes.blocks(content)
        )
        return {who for it in blocks for who in notes.writers(it) if notes.normalized(it) in shown}

    def passages(self, excludes: SessionFilter = _nobody) -> Iterator[tuple[Path, str]]:
        for path, content in _texts(self._read_folders):
            sendable = _without(excludes, content).encode(errors="replace").decode()
            yield from ((path, passage) for passage in notes.passages(sendable))

    def _name(self, path: Path) -> str:
        return f"private/{path.name}" if path.parent == self._private else path.name

    @contextmanager
    def _lock(self) -> Iterator[None]:
        self._ordinary.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._ordinary / ".lock"):
            yield


def _without(excludes: SessionFilter, text: str) -> str:
    return "".join(it for it in notes.blocks(text) if not any(map(excludes, notes.writers(it))))


def _files(folder: Path) -> list[Path]:
    found = sorted(folder.glob("[!.]*.[mM][dD]"))
    return [path for path in found if not path.is_symlink() and path.is_file()]


def _main_file(folder: Path) -> Path | None:
    return next((path for path in _files(folder) if path.name.lower() == _MAIN.lower()), None)


def _texts(folders: list[Path], *, strict: bool = False) -> Iterator[tuple[Path, str]]:
    """What is not text is passed over. So is what cannot be opened, unless `strict`."""
    for path in (path for folder in folders for path in _files(folder)):
        with suppress(BylineError) if strict else suppress(BylineError, OSError):
            yield path, text_files.decode(path.read_bytes())[2]


def _remove(path: Path, unwanted: Callable[[str], bool]) -> None:
    _rewrite(path, lambda old: "".join(b for b in notes.blocks(old) if not unwanted(b)))


def _rewrite(path: Path, change: Callable[[str], str]) -> None:
    encoding_error = BylineError(f"The encoding of {path} cannot hold this. Save it as UTF-8.")
    try:
        mark, encoding, old = text_files.decode(path.read_bytes() if path.exists() else b"")
    except BylineError:
        raise encoding_error from None
    if (new := change(old)) != old:
        try:
            write_private(path, mark + new.encode(encoding, "surrogateescape"))
        except UnicodeEncodeError:
            raise encoding_error from None
