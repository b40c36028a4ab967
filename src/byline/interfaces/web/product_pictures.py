"""A store's pictures, which Byline fetches and draws anew, so that the browser meets no store."""

import asyncio
import io

from byline.agent.shopping_details import CartShown, OrderShown, ProductsFound
from byline.core.errors import BylineError, NotFound
from byline.interfaces.web.markup import web_host
from byline.sandbox.network import Gate

_MOST_BYTES = 10_000_000
_MOST_PIXELS = 40_000_000
_LONGEST_SIDE = 480
_MOST_REDIRECTS = 3
_SECONDS = 8  # Meanwhile it holds one of the browser's six connections.
_HEADERS = {"accept": "image/webp, image/png, image/jpeg, image/gif", "accept-encoding": "identity"}


def picture_addresses(shown: object) -> list[tuple[str, str]]:
    """Each picture's store and address. The page asks for one by its place in this list."""
    match shown:
        case ProductsFound():
            return [(store.origin, it.picture) for store in shown.stores for it in store.products]
        case CartShown() | OrderShown():
            return [(shown.origin, shown.pictures.get(it.item, "")) for it in shown.bill.lines]
    return []


async def fetch_picture(gate: Gate, address: str) -> bytes:
    """As a small WebP."""
    import httpx2

    try:
        async with asyncio.timeout(_SECONDS):
            data = await _download(gate, address)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, BylineError):
        raise NotFound("The store's picture could not be fetched.") from None
    return await asyncio.to_thread(redrawn, data)


def redrawn(data: bytes) -> bytes:
    from PIL import Image, ImageOps

    try:
        picture = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
        if picture.width * picture.height > _MOST_PIXELS:
            raise NotFound("The store's picture is too large.")
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        upright, result = ImageOps.exif_transpose(picture).convert("RGBA"), io.BytesIO()
        upright.info.clear()
        upright.save(result, "WEBP", quality=85)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise NotFound("The store's picture is not a PNG, JPEG, GIF or WebP image.") from None
    return result.getvalue()


async def _download(gate: Gate, address: str) -> bytes:
    from byline.sandbox.network.client import client_through

    async with client_through(gate, headers=_HEADERS, timeout=None) as http:
        for _ in range(_MOST_REDIRECTS + 1):
            if not web_host(address):
                break
            http.cookies.clear()
            async with http.stream("GET", address) as response:
                if response.next_request:
                    address = str(response.next_request.url)
                    continue
                data = bytearray()
                async for chunk in response.raise_for_status().aiter_raw():
                    data += chunk
                    if len(data) > _MOST_BYTES:
                        raise ValueError("too large")
                return bytes(data)
    raise ValueError("no usable address")
