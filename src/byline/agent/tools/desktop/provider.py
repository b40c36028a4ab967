"""What the tools need of a desktop besides its screen: permission to use it, and its apps."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from pkgutil import resolve_name
from typing import ClassVar, Literal

from msgspec import Struct

from byline.agent.desktop import steps
from byline.agent.desktop.view import Refs
from byline.agent.entries import Sources, ToolFinished
from byline.agent.proposals import Proposal
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import ToolContext
from byline.core.computer import Step
from byline.core.config import Settings
from byline.core.conversation import Image
from byline.core.errors import BylineError
from byline.core.screen import Surface
from byline.sandbox.desktop.base import Desktop, Window

DesktopName = Literal["own", "user"]
AppAction = Literal["list", "open", "view", "focus", "close", "take_over"]

# The first that is available is the one that a conversation begins on. One that the settings
# have switched off is not imported.
PROVIDERS: dict[str, Callable[[Settings], bool]] = {
    "byline.agent.tools.desktop.own:OwnDesktop": lambda it: it.desktop.enabled,
    "byline.agent.tools.desktop.user:UserDesktop": lambda it: it.user_desktop.enabled,
}


class Intent(Struct, frozen=True):
    """What one call of `computer` or of `apps` is about to do."""

    steps: Sequence[Step] = ()
    action: AppAction | None = None
    command: str = ""  # For "open".
    window: str = ""  # For "view", "focus" and "close". `Refs.window` finds it.

    @property
    def is_input(self) -> bool:
        """Whether it does more than look."""
        return self.action in ("open", "focus", "close") or any(map(steps.is_input, self.steps))


class DesktopProvider:
    """One desktop of a session. It is a resource of the runtime, and starts nothing when made."""

    name: ClassVar[DesktopName]  # As the model chooses it.
    surface: ClassVar[Surface]
    prompt: ClassVar[str]

    def __init__(self, runtime: SessionRuntime) -> None:
        self.runtime = runtime
        self.refs = Refs()
        self.notes: list[str] = []  # Byline's own words, for the next result.
        self._latest: Image | None = None

    def is_new(self, screenshot: Image) -> bool:
        """Whether it differs from the one before."""
        before, self._latest = self._latest, screenshot
        return screenshot != before

    @property
    def is_available(self) -> bool:
        """Given that it is switched on. It is asked again before each call."""
        raise NotImplementedError

    async def proposal(
        self, intent: Intent, call: Proposal | None, context: ToolContext
    ) -> Proposal | None:
        """For plan mode to refuse, and ask mode to show. `call` is the whole call as one."""
        return call if intent.is_input else None

    async def authorize(self, intent: Intent, context: ToolContext) -> None:
        """As a tool's own."""

    def use(self, intent: Intent, context: ToolContext) -> AbstractAsyncContextManager[Desktop]:
        """Around all that a call does and sees. A `DesktopLost` is raised through it."""
        raise NotImplementedError

    async def open(self, command: str, context: ToolContext) -> None:
        """Within `use`. It returns once the app has had time to show a window."""
        raise NotImplementedError

    async def kill(self, window: Window) -> None:
        """Within `use`."""
        raise BylineError("An app on this desktop cannot be closed with force.")

    async def installed(self) -> list[str]:
        """Within `use`: a line for each app that can be opened."""
        return []

    def news(self) -> list[str]:
        """What has happened since it was last asked, such as an app's end. Apps' text is in it."""
        return []

    async def sources(self, text: str, windows: Sequence[Window]) -> Sources:
        """Within `use`: of a result with this text, whose screenshot may show these windows."""
        raise NotImplementedError

    @property
    def is_busy(self) -> bool:
        return False

    async def close(self) -> None:
        pass


def available(runtime: SessionRuntime) -> list[DesktopProvider]:
    names = [name for name, is_on in PROVIDERS.items() if is_on(runtime.settings)]
    every: list[DesktopProvider] = [runtime.get(resolve_name(name)) for name in names]
    return [it for it in every if it.is_available]


def chosen(name: DesktopName | None, context: ToolContext) -> DesktopProvider:
    """Without a name, the one last used, since providers' own computer tools can give none."""
    providers = available(context.runtime)
    if name:
        providers = [it for it in providers if it.name == name]
    elif surface := _last_used(context):
        providers = [it for it in providers if it.surface == surface]
    if not providers:
        raise BylineError("That desktop is not available. The user's settings decide which are.")
    return providers[0]


def _last_used(context: ToolContext) -> Surface | None:
    for entry in reversed(context.session.entries):
        if type(entry) is ToolFinished and entry.surface not in (None, "browser"):
            return entry.surface
    return None
