"""Reading text as editors save it, and writing so that a crash leaves the old or the new."""

import codecs
import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def split_mark(data: bytes) -> tuple[bytes, str]:
    """The byte order mark that `data` starts with, if any, and the encoding that it implies."""
    return next((item for item in _MARKS.items() if data.startswith(item[0])), (b"", "utf-8"))


def decode_text(data: bytes, errors: str = "strict") -> str:
    mark, encoding = split_mark(data)
    return data[len(mark) :].decode(encoding, errors)


def expand(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # pathlib's own raises for an unknown ~user.


def is_utf8(name: str) -> bool:
    """False for a file name or argument with bytes that are not valid UTF-8."""
    return not any("\ud800" <= character <= "\udfff" for character in name)


def write_private(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that its owner alone can read, and that takes the place of `path` in one step.

    To close it early is to leave `path` as it was.
    """
    path = path.resolve()  # Write through a link, as dotfile managers expect.
    descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            yield file
            if file.closed:
                return
            file.flush()
            os.fsync(descriptor)
        os.replace(scratch, path)
    except OSError as error:
        if error.filename in (None, scratch) and not isinstance(error, BrokenPipeError):
            error.filename = str(path)  # A failed write names no file.
        raise
    finally:
        with suppress(FileNotFoundError):
            os.unlink(scratch)


@contextmanager
def locked(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock across processes. The kernel frees it if the holder dies."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            waiting()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
