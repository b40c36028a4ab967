"""What a desktop offers, whoever's it is. Positions here are the desktop's own pixels."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from byline.core.computer import Button
from byline.core.errors import BylineError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture


class DesktopLost(BylineError):
    """The display has crashed, or no longer answers."""


class NotResponding(BylineError):
    """One app does not answer."""


class StaleElement(BylineError):
    """An element has gone, or is no longer what it was."""


class Box(NamedTuple):
    """A rectangle on the screen."""

    x: int
    y: int
    width: int
    height: int

    @property
    def centre(self) -> tuple[int, int]:
        return self.x + self.width // 2, self.y + self.height // 2

    def contains(self, x: int, y: int) -> bool:
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height

    def moved(self, dx: int, dy: int) -> "Box":
        return Box(self.x + dx, self.y + dy, self.width, self.height)

    def overlap(self, other: "Box") -> "Box | None":
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, right - x, bottom - y) if right > x and bottom > y else None


@dataclass(frozen=True)
class Window:
    """A window that is open. Its app chooses `app` and `title`, so neither proves anything."""

    id: str
    app: str  # X11's class or Wayland's app id, in lower case.
    title: str
    box: Box  # Of what the app draws, without the window manager's frame.
    pid: int | None = None  # As the display server knows it, and not as the app claims.
    is_active: bool = False  # It gets the keys.
    is_popup: bool = False  # A menu or a tooltip, which the window manager does not manage.
    is_minimized: bool = False
    frame: Box | None = None  # With the window manager's title bar and borders.
    is_tooltip: bool = False  # A popup that goes when the pointer moves.
    is_blanked: bool = False  # The agent may not see it, on the user's desktop.


@dataclass(frozen=True)
class Element:
    """A node of a window's accessibility tree."""

    id: str  # The driver's own, which is the same for as long as the element lasts.
    role: str
    name: str = ""
    value: str = ""  # Never a password.
    states: tuple[str, ...] = ()  # Such as "focused", "checked", "editable" and "multiline".
    box: Box | None = field(default=None, compare=False)  # None if it is out of sight.
    depth: int = 0


class Desktop(Protocol):
    """A screen with windows, a pointer and a keyboard. Any method may raise `DesktopLost`."""

    async def size(self) -> tuple[int, int]: ...

    async def windows(self) -> list[Window]:
        """From the bottom to the top."""

    async def capture(self) -> "Picture":
        """The whole screen, in RGB."""

    async def pointer(self) -> tuple[int, int]: ...

    async def move(self, x: int, y: int) -> None: ...

    async def button(self, button: Button, down: bool) -> None: ...

    async def click(self, button: Button, count: int) -> None:
        """Where the pointer is, and fast enough for a double click."""

    async def scroll(self, dx: int, dy: int) -> None:
        """By notches of the wheel, to the right and down, where the pointer is."""

    async def key(self, key: str, down: bool) -> None:
        """`key` is one of those that `keys.parse` returns."""

    async def type(self, text: str) -> None: ...

    async def focus(self, window: Window) -> None:
        """Raises it, and gives it the keys."""

    async def close_window(self, window: Window) -> None:
        """As its close button does, so the app may first ask about unsaved work."""

    async def elements(self, window: Window) -> list[Element]:
        """In reading order, and none if the app has no tree. It may raise `NotResponding`."""

    async def locate(self, window: Window, element: Element) -> Box:
        """Where it is now, scrolled into sight if need be. It may raise `StaleElement`."""

    async def close(self) -> None:
        """Lets go of any key or button that is held, and disconnects."""
