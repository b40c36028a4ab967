"""Clicking, for drivers that can only press and release a button."""

import asyncio

from byline.core.computer import Button
from byline.sandbox.desktop.base import Desktop

# After each press and release. With no pause, an app may take a double click for a single one.
_PAUSE_SECONDS = 0.02


async def click_with(desktop: Desktop, button: Button, count: int) -> None:
    for down in (True, False) * count:
        await desktop.button(button, down)
        await asyncio.sleep(_PAUSE_SECONDS)
