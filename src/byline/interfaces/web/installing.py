"""What makes the page an app that can be installed: its manifest, icons and service worker."""

import asyncio
import io
import json
from functools import cache
from pathlib import Path

from aiohttp import web

from byline import __version__
from byline.interfaces.web.pages import render
from byline.interfaces.web.signed_out import FRAME_FILES

routes = web.RouteTableDef()

_MANIFEST, _WORKER, _OFFLINE = "/manifest.webmanifest", "/service-worker.js", "/offline"
# A size, and whether it fills its square, for a system that cuts out a shape of its own.
_ICONS = {
    "/icons/192.png": (192, False),
    "/icons/512.png": (512, False),
    "/icons/maskable.png": (512, True),
    "/icons/apple.png": (180, True),
}
_CACHED = (_OFFLINE, *(f"/static/{name}" for name in (*FRAME_FILES, "offline.js")))
OPEN_PATHS = frozenset({_MANIFEST, _WORKER, "/static/app.js", *_ICONS, *_CACHED})

_PAPER, _ACCENT = "#fbfaf7", "#a63d1b"
_LINES = ((8, 24, 10), (8, 24, 15), (16, 24, 23))  # As in icon.svg: from, to and height, of 32.


@routes.get(_MANIFEST)
async def manifest(_: web.Request) -> web.Response:
    icons = [
        {
            "src": path,
            "sizes": f"{size}x{size}",
            "type": "image/png",
            "purpose": "maskable" if is_full else "any",
        }
        for path, (size, is_full) in _ICONS.items()
    ]
    described = {
        "id": "/",
        "name": "Byline",
        "short_name": "Byline",
        "description": "Your personal agent",
        "start_url": "/",
        "scope": "/",
        "display": "standalone",
        "background_color": _PAPER,
        "theme_color": _PAPER,
        "icons": icons,
    }
    return web.json_response(described, content_type="application/manifest+json")


@routes.get(_WORKER)
async def service_worker(_: web.Request) -> web.Response:
    """A browser fills its cache again when this text changes, as it does with each release."""
    source = Path(__file__).with_name("static") / "service_worker.js"
    facts = json.dumps({"version": __version__, "offline": _OFFLINE, "files": _CACHED})
    text = f"const CACHED = {facts};\n{await asyncio.to_thread(source.read_text)}"
    return web.Response(text=text, content_type="text/javascript")


@routes.get(_OFFLINE)
async def offline(_: web.Request) -> web.Response:
    return web.Response(text=render("offline.html"), content_type="text/html")


async def icon(request: web.Request) -> web.Response:
    body = await asyncio.to_thread(_drawn, *_ICONS[request.path])
    return web.Response(body=body, content_type="image/png")


for _path in _ICONS:
    routes.get(_path)(icon)


@cache
def _drawn(size: int, is_full: bool) -> bytes:
    from PIL import Image, ImageDraw

    side = size * 3  # Drawn large and then shrunk, for smooth edges.
    draw = ImageDraw.Draw(image := Image.new("RGBA", (side, side)))
    draw.rounded_rectangle((0, 0, side, side), 0 if is_full else side * 7 / 32, _ACCENT)
    unit = side / (38 if is_full else 32)  # A mask may keep only the middle four fifths.
    for start, end, height in _LINES:
        box = (start - 1.25, height - 1.25, end + 1.25, height + 1.25)
        draw.rounded_rectangle([side / 2 + (it - 16) * unit for it in box], 1.25 * unit, "white")
    image.resize((size, size), Image.Resampling.LANCZOS).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
