"""Fetching a page for a model to read."""

import asyncio
from typing import TYPE_CHECKING

from msgspec import Struct

from byline.core.errors import BylineError
from byline.sandbox.network.gate import Gate

if TYPE_CHECKING:
    from byline.sandbox.network.download import Localhost

_ACCEPT = "text/markdown, text/html;q=0.9, */*;q=0.8"


class Page(Struct, frozen=True):
    """A fetched page, with its text if it has any."""

    url: str  # After redirects.
    media_type: str
    text: str | None  # Markdown for HTML, and None for what is not text.
    data: bytes
    status: int = 200  # A failure only from localhost, whose error pages help in mending it.


async def fetch(url: str, gate: Gate, localhost: "Localhost | None" = None) -> Page:
    from byline.sandbox.network import download, markup

    got = await download.get(url, gate, _ACCEPT, localhost)
    is_own = localhost is not None and download.is_local(download.web_address(url.strip()))
    if got.status >= 300 and not (is_own and got.data):
        raise BylineError(f"{got.url} answered with status {got.status}.")
    text = await asyncio.to_thread(markup.text, got.data, got.media_type, got.charset, got.url)
    return Page(got.url, got.media_type, text, got.data, got.status)
