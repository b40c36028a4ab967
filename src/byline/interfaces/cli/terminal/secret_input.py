"""Reading a password or a key, which is never an argument."""

import getpass
import sys

from byline.core.system.files import decode_text


def read_secret(what: str, errors: str = "surrogateescape", one_line: bool = False) -> str:
    """By a hidden prompt, or else from standard input. `one_line` leaves the rest for the next."""
    if sys.stdin.isatty():
        return getpass.getpass(f"{what} (not shown): ")
    data = sys.stdin.buffer.readline() if one_line else sys.stdin.buffer.read()
    return decode_text(data, errors=errors).rstrip("\r\n")
