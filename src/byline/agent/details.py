"""What a tool's result means, for interfaces, which never parse its text.

These are stored in transcripts and sent by the API, so tags and fields are never renamed.
"""

from msgspec import Struct

from byline.agent.camera import FrameSource
from byline.agent.shopping_details import CartShown, OrderShown, ProductsFound
from byline.core.screen import Surface


class Checklist(Struct, frozen=True, tag="checklist"):
    """The agent's plan, of which the first `done` steps are finished."""

    steps: tuple[str, ...]
    done: int


class CommandEnded(Struct, frozen=True, tag="command"):
    """How a command ended."""

    status: int
    stopped_for: str | None = None  # The limit that ended it, if one did.


class NotAllowed(Struct, frozen=True, tag="denied"):
    """The call was not run, for want of the user's approval."""


class Stopped(Struct, frozen=True, tag="stopped"):
    """The turn was stopped or cut short before the call could end."""

    had_begun: bool


class RefusedHost(Struct, frozen=True):
    """A connection that the gate refused during a call that then failed."""

    host: str
    port: int
    needs_listing: bool  # It is local or private, so only `[network] allow` can open it.
    address: str | None = None  # If it was known.


class FileChanged(Struct, frozen=True, tag="change"):
    """What `edit` or `write` did to a file. No model is sent it, so it may quote unread lines."""

    path: str  # From the workspace, or absolute if the file lies outside it.
    # A unified diff, from its first "@@" line. A long one is cut at a line's end, and closes with a
    # line that begins with a backslash. It is empty if nothing changed.
    diff: str
    # The lines of the whole change, even if `diff` is cut:
    added: int
    removed: int


class ScreenAction(Struct, frozen=True, tag="screen"):
    """What was done in the browser or on a desktop. The result's images are screenshots."""

    surface: Surface
    action: str  # In a few words, which may quote a page: 'Clicked "Search"'.
    place: str  # The page's address, or the app's name.

    @property
    def in_words(self) -> str:
        return " · ".join(filter(None, (self.action, self.place)))


class Looked(Struct, frozen=True, tag="looked"):
    """The agent looked at what the user was showing in a call."""

    shown: tuple[FrameSource, ...]  # Where each of the result's images came from.


Details = (
    CommandEnded
    | Checklist
    | NotAllowed
    | Stopped
    | FileChanged
    | ScreenAction
    | Looked
    | ProductsFound
    | CartShown
    | OrderShown
)
