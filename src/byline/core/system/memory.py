"""Giving memory back to the system."""

import ctypes
import gc
from contextlib import suppress


def release() -> None:
    """glibc keeps what a burst of large requests took, until it is asked for it."""
    gc.collect()
    with suppress(AttributeError):  # Other C libraries have no such call.
        ctypes.CDLL(None).malloc_trim(0)
