"""Reading Zstandard, with the system's library. Python has its own only from 3.14."""

import ctypes
import io
from contextlib import suppress
from functools import cache
from typing import IO, Any

# A frame, or one of the sixteen kinds that hold no data, with which pzstd begins.
MAGICS = (b"\x28\xb5\x2f\xfd", *(bytes([first]) + b"\x2a\x4d\x18" for first in range(0x50, 0x60)))
_LIBRARIES = ("libzstd.so.1", "libzstd.1.dylib", "/opt/homebrew/lib/libzstd.1.dylib")
_CHUNK = 2**17
_WINDOW_LOG_MAX = 100  # The number of that parameter in zstd.h.
_WINDOW_LOG = 31  # What `zstd --long` can ask for. Memory is taken only as the window fills.


class Unavailable(Exception):
    """There is nothing on this system to read it with."""


class _Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("pos", ctypes.c_size_t))


def open_zstd(packed: IO[bytes]) -> Any:
    """A stream of all its frames, unpacked no further than it is read."""
    if library := _library():
        return _Reader(library, packed)
    raise Unavailable


@cache
def _library() -> ctypes.CDLL | None:
    for name in _LIBRARIES:
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(name)
            pointer, size = ctypes.c_void_p, ctypes.c_size_t
            library.ZSTD_createDCtx.restype = pointer
            library.ZSTD_freeDCtx.argtypes = (pointer,)
            library.ZSTD_DCtx_setParameter.argtypes = (pointer, ctypes.c_int, ctypes.c_int)
            library.ZSTD_decompressStream.argtypes = (pointer, pointer, pointer)
            library.ZSTD_decompressStream.restype = size
            library.ZSTD_isError.argtypes = (size,)
            return library
    return None


class _Reader(io.RawIOBase):
    """Raises EOFError if the last frame is cut short, as the standard library's readers do."""

    def __init__(self, library: ctypes.CDLL, packed: IO[bytes]) -> None:
        self._library, self._packed = library, packed
        self._context = library.ZSTD_createDCtx()
        library.ZSTD_DCtx_setParameter(self._context, _WINDOW_LOG_MAX, _WINDOW_LOG)
        self._chunk, self._input = b"", _Buffer()  # The second points into the first.
        self._in_frame = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = (ctypes.c_char * len(buffer)).from_buffer(buffer)
        output = _Buffer(ctypes.addressof(target), len(buffer), 0)
        while output.size and not output.pos:
            if self._input.pos == self._input.size:
                self._chunk = self._packed.read(_CHUNK)
                start = ctypes.cast(ctypes.c_char_p(self._chunk), ctypes.c_void_p)
                self._input = _Buffer(start, len(self._chunk), 0)
            if not self._chunk and not self._in_frame:
                break
            left = self._library.ZSTD_decompressStream(
                self._context, ctypes.byref(output), ctypes.byref(self._input)
            )
            if self._library.ZSTD_isError(left):
                raise ValueError("not valid Zstandard")
            self._in_frame = bool(left)
            if self._in_frame and not self._chunk and not output.pos:
                raise EOFError
        return int(output.pos)

    def close(self) -> None:
        if not self.closed:
            self._library.ZSTD_freeDCtx(self._context)
        super().close()
