"""The driver for any X11 display that has a window manager."""

import struct
from contextlib import suppress
from typing import Self

from PIL import Image

from byline.core.computer import Button
from byline.sandbox.desktop.atspi import Accessibility
from byline.sandbox.desktop.base import Box, DesktopLost, Element, StaleElement, Window
from byline.sandbox.desktop.clicks import click_with
from byline.sandbox.desktop.x11_connection import X11Connection, X11Error, words
from byline.sandbox.desktop.x11_input import X11Input

_GET_WINDOW_ATTRIBUTES, _GET_GEOMETRY, _QUERY_TREE = 3, 14, 15
_SEND_EVENT, _TRANSLATE_COORDINATES, _GET_IMAGE = 25, 40, 73
_QUERY_CLIENT_IDS, _LOCAL_CLIENT_PID = 4, 2  # Of the X-Resource extension.
_CLIENT_MESSAGE, _TO_WINDOW_MANAGER, _FROM_A_PAGER = 33, 0x180000, 2
_INPUT_OUTPUT, _VIEWABLE, _Z_PIXMAP = 1, 2, 2
_STRIP_BYTES = 2**21
_MOST_PIXELS = 2**27
_MOST_WINDOWS, _DEEPEST_FRAME = 2000, 8


class X11Desktop:
    """A `Desktop`. With no accessibility bus, its windows have no elements."""

    def __init__(
        self,
        connection: X11Connection,
        accessibility: Accessibility | None,
        xtest: int,
        xres: int | None,
    ) -> None:
        self._x, self._accessibility, self._xres = connection, accessibility, xres
        self._input = X11Input(connection, xtest)

    @classmethod
    async def over(cls, connection: X11Connection, accessibility: Accessibility | None) -> Self:
        """Closing it closes both."""
        if not (xtest := await connection.extension("XTEST")):
            connection.close()
            raise DesktopLost("The X server has no XTEST extension, so it takes no input.")
        return cls(connection, accessibility, xtest, await connection.extension("X-Resource"))

    async def size(self) -> tuple[int, int]:
        box = await self._box(self._x.root)
        return box.width, box.height

    async def windows(self) -> list[Window]:
        managed = {}
        for client in await self._x.numbers(self._x.root, "_NET_CLIENT_LIST"):
            with suppress(X11Error):
                managed[await self._top_level(client)] = client
        active = (await self._x.numbers(self._x.root, "_NET_ACTIVE_WINDOW"))[:1]
        found = []
        for top in (await self._tree(self._x.root))[1][-_MOST_WINDOWS:]:
            with suppress(X11Error):
                is_shown = await self._is_shown(top)
                if top in managed or is_shown:
                    client = managed.get(top, top)
                    window = Window(
                        str(client),
                        *await self._names(client),
                        await self._box(client),
                        await self._pid(client),
                        is_active=client in active,
                        is_popup=top not in managed,
                        is_minimized=not is_shown,
                        frame=await self._box(top),
                        is_tooltip=top not in managed and await self._is_tooltip(top),
                    )
                    found.append(window)
        return found

    async def capture(self) -> Image.Image:
        width, height = await self.size()
        if not 0 < width * height <= _MOST_PIXELS or self._x.root_depth != 24:
            raise DesktopLost("The screen is too large to capture, or its depth is not 24 bits.")
        picture, rows = Image.new("RGB", (width, height)), _STRIP_BYTES // (4 * width)
        for top in range(0, height, rows):
            size = (width, min(rows, height - top))
            asked = struct.pack("<IhhHHI", self._x.root, 0, top, *size, 0xFFFFFFFF)
            pixels = (await self._x.request(_GET_IMAGE, _Z_PIXMAP, asked))[32:]
            if len(pixels) != 4 * size[0] * size[1]:
                raise DesktopLost("The screen's pixels are not of 32 bits each.")
            picture.paste(Image.frombytes("RGB", size, pixels, "raw", "BGRX"), (0, top))
        return picture

    async def pointer(self) -> tuple[int, int]:
        return await self._input.pointer()

    async def move(self, x: int, y: int) -> None:
        await self._input.move(x, y)

    async def button(self, button: Button, down: bool) -> None:
        await self._input.button(button, down)

    async def click(self, button: Button, count: int) -> None:
        await click_with(self, button, count)

    async def scroll(self, dx: int, dy: int) -> None:
        await self._input.scroll(dx, dy)

    async def key(self, key: str, down: bool) -> None:
        await self._input.key(key, down)

    async def type(self, text: str) -> None:
        await self._input.type(text)

    async def release(self) -> None:
        """Lets go of any key or button that is held."""
        await self._input.release()

    async def focus(self, window: Window) -> None:
        await self._ask_window_manager(window, "_NET_ACTIVE_WINDOW", _FROM_A_PAGER, 0)

    async def close_window(self, window: Window) -> None:
        await self._ask_window_manager(window, "_NET_CLOSE_WINDOW", 0, _FROM_A_PAGER)

    async def elements(self, window: Window) -> list[Element]:
        return await self._accessibility.elements(window) if self._accessibility else []

    async def locate(self, window: Window, element: Element) -> Box:
        if not self._accessibility:
            raise StaleElement("This desktop has no elements.")
        popups = [it.box for it in await self.windows() if it.is_popup and it.pid == window.pid]
        return await self._accessibility.locate(window, element, popups)

    async def close(self) -> None:
        try:
            with suppress(DesktopLost, X11Error):
                await self.release()
        finally:
            self._x.close()
            if self._accessibility:
                self._accessibility.close()

    async def _ask(self, opcode: int, window: int) -> bytes:
        return await self._x.request(opcode, 0, struct.pack("<I", window))

    async def _tree(self, window: int) -> tuple[int, tuple[int, ...]]:
        """Its parent, and its children from the bottom to the top."""
        reply = await self._ask(_QUERY_TREE, window)
        return struct.unpack_from("<12xI", reply)[0], words(reply[32:])

    async def _top_level(self, window: int) -> int:
        """The frame that the window manager has put round it, or else itself."""
        for _ in range(_DEEPEST_FRAME):
            if (parent := (await self._tree(window))[0]) == self._x.root:
                break
            window = parent
        return window

    async def _is_shown(self, window: int) -> bool:
        kind, state = struct.unpack_from(
            "<12xH12xB", await self._ask(_GET_WINDOW_ATTRIBUTES, window)
        )
        if (kind, state) != (_INPUT_OUTPUT, _VIEWABLE):
            return False
        box = await self._box(window)  # Programs keep windows of one pixel for their own use.
        return box.width * box.height > 1

    async def _is_tooltip(self, window: int) -> bool:
        types = await self._x.numbers(window, "_NET_WM_WINDOW_TYPE")
        return await self._x.atom("_NET_WM_WINDOW_TYPE_TOOLTIP") in types

    async def _box(self, window: int) -> Box:
        width, height = struct.unpack_from("<16xHH", await self._ask(_GET_GEOMETRY, window))
        asked = struct.pack("<IIhh", window, self._x.root, 0, 0)
        x, y = struct.unpack_from("<12xhh", await self._x.request(_TRANSLATE_COORDINATES, 0, asked))
        return Box(x, y, width, height)

    async def _names(self, window: int) -> tuple[str, str]:
        """Of its app, and its own."""
        app = (await self._x.property(window, "WM_CLASS")).rstrip(b"\0").rpartition(b"\0")[2]
        title = (await self._x.property(window, "_NET_WM_NAME")).decode(errors="replace")
        title = title or (await self._x.property(window, "WM_NAME")).decode("latin-1")
        return app.decode(errors="replace").lower(), title

    async def _pid(self, window: int) -> int | None:
        if not self._xres:
            return None
        asked = struct.pack("<III", 1, window, _LOCAL_CLIENT_PID)
        found = words((await self._x.request(self._xres, _QUERY_CLIENT_IDS, asked))[44:48])
        return found[0] if found and found[0] else None

    async def _ask_window_manager(self, window: Window, message: str, *data: int) -> None:
        kind = await self._x.atom(message)
        event = struct.pack("<BB2xII2I12x", _CLIENT_MESSAGE, 32, int(window.id), kind, *data)
        header = struct.pack("<II", self._x.root, _TO_WINDOW_MANAGER)
        await self._x.command(_SEND_EVENT, 0, header + event)
