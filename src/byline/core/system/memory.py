"""Giving memory back to the system."""

import ctypes
import gc
from contextlib import suppress

_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """Before any thread starts. glibc gives each a heap, whose free end `release` cannot return."""
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def release() -> None:
    """glibc keeps what a burst of large requests took, until it is asked for it."""
    gc.collect()
    with suppress(AttributeError):  # Other C libraries have no such call.
        ctypes.CDLL(None).malloc_trim(0)
