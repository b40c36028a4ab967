"""A screen that the user can watch live, and take over from the agent."""

import asyncio
import io
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Literal

from msgspec import Meta, Struct

from byline.agent.approvals import Deed
from byline.core.conversation import Image
from byline.core.errors import BylineError, Conflict
from byline.core.screen import HEIGHT, WIDTH, Surface
from byline.core.text import quotation

_PATIENCE_SECONDS = 600
_FRAME_WIDTH = 640


class Pointer(Struct, frozen=True, tag="pointer"):
    """The user moved the pointer, or pressed or released a button."""

    action: Literal["move", "down", "up"]
    x: Annotated[int, Meta(ge=0, le=WIDTH)]
    y: Annotated[int, Meta(ge=0, le=HEIGHT)]
    button: Literal["left", "right", "middle"] = "left"
    count: Annotated[int, Meta(ge=1, le=3)] = 1  # 2 for the second click of a double click.


class Wheel(Struct, frozen=True, tag="wheel"):
    """The user scrolled, by so many pixels."""

    x: Annotated[int, Meta(ge=0, le=WIDTH)]
    y: Annotated[int, Meta(ge=0, le=HEIGHT)]
    dx: int
    dy: int


class Keys(Struct, frozen=True, tag="keys"):
    """A key with its modifiers, by the names of `KeyboardEvent.key`, as in "Control+a"."""

    keys: str


class Typed(Struct, frozen=True, tag="text"):
    """Text that the user typed or pasted."""

    text: str


class Navigate(Struct, frozen=True, tag="navigate"):
    """For the browser: an address, or "back"."""

    to: str


UserInput = Pointer | Wheel | Keys | Typed | Navigate


class TakeOver(Deed, frozen=True):
    """The agent asks the user to do something on a screen. Handing it back answers yes."""

    kind = "take_over"

    surface: Surface
    reason: str

    def subject(self) -> str:
        return self.surface

    def question(self) -> str:
        return (
            f"The agent asks you to take over its {self.surface}, on this conversation's page "
            "(if `byline serve` is running it). Allow this once you have finished."
            f"\n{quotation(self.reason)}"
        )


class LiveScreen:
    """A subclass gives the pictures and takes the input. This keeps agent and user apart."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self._lock = asyncio.Lock()
        self._is_free = asyncio.Event()
        self._is_free.set()

    @property
    def is_taken(self) -> bool:
        return not self._is_free.is_set()

    @property
    def address(self) -> str:
        """What it shows, such as a page's URL. It may be a site's own text."""
        return ""

    def frames(self) -> AsyncIterator[bytes]:
        """JPEGs, one at once and then as the screen changes, until it closes. None is stored."""
        raise NotImplementedError

    async def take_over(self) -> None:
        """Once the agent's current action has ended."""
        async with self._lock:
            if not self.is_taken:
                await self._taken()
                self._is_free.clear()

    async def hand_back(self) -> None:
        async with self._lock:
            try:
                if self.is_taken:
                    await self._handed_back()
            finally:
                self._is_free.set()

    async def send(self, event: UserInput) -> None:
        async with self._lock:
            if not self.is_taken:
                raise Conflict("Take the screen over first.")
            await self._apply(event)

    @asynccontextmanager
    async def acting(self) -> AsyncIterator[None]:
        """Around all that the agent does or sees. It waits while the user has the screen."""
        while True:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._is_free.wait()
            except TimeoutError:
                raise BylineError("The user took over, and has not handed back yet.") from None
            async with self._lock:
                if not self.is_taken:
                    yield
                    return

    async def _apply(self, event: UserInput) -> None:
        raise NotImplementedError

    async def _taken(self) -> None:
        pass

    async def _handed_back(self) -> None:
        pass


def filmstrip_frame(screenshot: bytes) -> Image:
    from PIL import Image as Pillow

    picture, small = Pillow.open(io.BytesIO(screenshot)), io.BytesIO()
    picture.thumbnail((_FRAME_WIDTH, HEIGHT))
    picture.convert("RGB").save(small, "JPEG", quality=60)
    return Image("image/jpeg", b64encode(small.getvalue()).decode())
