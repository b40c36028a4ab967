"""Quicker imports, which are most of what a short command costs."""

import gc
import importlib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def starting_up() -> Iterator[None]:
    """Imports make many objects that last, so the collector skips them, now and later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_aiohttp(*, for_https: bool) -> None:
    """Most of that import goes to loading certificates, half of it for a context that checks none.

    Without `for_https`, its default context trusts no one. No other thread may be using TLS.
    """
    contexts: list[ssl.SSLContext] = []

    def put_off(self: ssl.SSLContext) -> None:
        contexts.append(self)

    ssl.SSLContext.set_default_verify_paths = put_off  # type: ignore[method-assign]
    try:
        importlib.import_module("aiohttp")
    finally:
        del ssl.SSLContext.set_default_verify_paths  # The inherited one shows again.
    for context in contexts:
        if for_https and context.verify_mode != ssl.CERT_NONE:
            context.set_default_verify_paths()
