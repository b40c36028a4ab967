"""The driver for Sway: windows from its tree, pictures from grim, and virtual input devices."""

import asyncio
import io
from collections.abc import Collection, Mapping

from PIL import Image

from byline.core.computer import Button
from byline.core.errors import BylineError
from byline.sandbox.desktop.atspi import Accessibility
from byline.sandbox.desktop.base import Box, DesktopLost, Element, StaleElement, Window
from byline.sandbox.desktop.clicks import click_with
from byline.sandbox.user_desktop.rules import window_at
from byline.sandbox.user_desktop.sway_ipc import SwayIpc, windows_in
from byline.sandbox.user_desktop.wayland import WaylandConnection
from byline.sandbox.user_desktop.wayland_input import WaylandInput

_CAPTURE_SECONDS = 15


class SwayDriver:
    """A `Driver`. Its pixels are those of Sway's layout, whatever an output's scale."""

    typing_batch = 1

    def __init__(
        self,
        ipc: SwayIpc,
        wayland: WaylandConnection,
        accessibility: Accessibility | None,
        grim_environment: Mapping[str, str],
    ) -> None:
        """Closing it closes `wayland` and `accessibility`."""
        self._ipc, self._wayland, self._accessibility = ipc, wayland, accessibility
        self._grim_environment = grim_environment
        self._input = WaylandInput(wayland)
        self._position: tuple[int, int] | None = None

    async def start(self) -> None:
        await self._input.start()

    async def size(self) -> tuple[int, int]:
        screen = (await self._ipc.tree()).rect
        return screen.width, screen.height

    async def windows(self) -> list[Window]:
        return windows_in(await self._ipc.tree())

    async def capture(self) -> Image.Image:
        grim = await asyncio.create_subprocess_exec(
            *("grim", "-s", "1", "-t", "ppm", "-"),
            env=self._grim_environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            picture, complaint = await asyncio.wait_for(grim.communicate(), _CAPTURE_SECONDS)
        except TimeoutError:
            raise DesktopLost("grim took no picture. The screen may be switched off.") from None
        finally:
            if grim.returncode is None:
                grim.kill()
                await grim.wait()
        if grim.returncode:
            raise BylineError(f"grim failed: {complaint.decode(errors='replace').strip()[-300:]}")
        return Image.open(io.BytesIO(picture)).convert("RGB")

    async def pointer(self) -> tuple[int, int]:
        """Where the agent last put it, since Wayland tells no client where it is."""
        if self._position is None:
            self._position = Box(0, 0, *await self.size()).centre
        return self._position

    async def move(self, x: int, y: int) -> None:
        self._position = x, y
        await self._input.move(x, y, *await self.size())

    async def button(self, button: Button, down: bool) -> None:
        if down:
            await self.move(*await self.pointer())  # The user may have moved it since.
        await self._input.button(button, down)

    async def click(self, button: Button, count: int) -> None:
        await click_with(self, button, count)

    async def scroll(self, dx: int, dy: int) -> None:
        await self.move(*await self.pointer())
        await self._input.scroll(dx, dy)

    async def key(self, key: str, down: bool) -> None:
        await self._input.key(key, down)

    async def type(self, text: str) -> None:
        await self._input.type(text)

    async def focus(self, window: Window) -> None:
        await self._ipc.run(f"[con_id={int(window.id)}] focus")

    async def close_window(self, window: Window) -> None:
        await self._ipc.run(f"[con_id={int(window.id)}] kill")

    async def elements(self, window: Window) -> list[Element]:
        return await self._accessibility.elements(window) if self._accessibility else []

    async def locate(self, window: Window, element: Element) -> Box:
        if not self._accessibility:
            raise StaleElement("This desktop has no elements.")
        return await self._accessibility.locate(window, element)

    async def keyboard_target(self) -> str | None:
        return next((it.id for it in await self.windows() if it.is_active), None)

    async def pointer_target(self) -> str | None:
        windows = await self.windows()
        # A launcher or a lock screen is not in the tree. While one is up, no window is active.
        if not any(it.is_active for it in windows):
            return None
        found = window_at(windows, *await self.pointer())
        return found.id if found else None

    async def is_bound(self, held: Collection[str]) -> bool:
        return False  # The sign's binding mode has none that the agent can press.

    async def release(self) -> None:
        await self._input.release()

    async def close(self) -> None:
        self._wayland.close()  # Sway lets go of what its devices held.
        if self._accessibility:
            self._accessibility.close()
