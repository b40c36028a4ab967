"""The user's real desktop, on which the agent may use only the apps that they allow."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from byline.agent.entries import Sources
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import ToolContext
from byline.agent.tools.desktop.consent import OpenApp, TurnConsent, deed_for
from byline.agent.tools.desktop.provider import DesktopProvider, Intent
from byline.core.conversation.approval import GRANTED
from byline.core.errors import BylineError
from byline.sandbox.desktop.base import Desktop, DesktopLost, Window
from byline.sandbox.desktop.desktop_entries import read_entries
from byline.sandbox.user_desktop import launching, rules
from byline.sandbox.user_desktop.connect import choose_driver, connect, session_variables
from byline.sandbox.user_desktop.owners import Owners

if TYPE_CHECKING:
    from byline.sandbox.user_desktop.guard import GuardedDesktop

_WINDOW_SECONDS, _POLL_SECONDS = 15, 0.2


class UserDesktop(DesktopProvider):
    """It connects at first use. It asks the questions, and the guard enforces the answers."""

    name = "user"
    surface = "user_desktop"
    prompt = (
        "`apps` and `computer` can use the user's real desktop. Do so only when they ask for "
        "something there. Each app is blanked until they allow it: focus its window with `apps` to "
        "ask, or open it by its listed name."
    )

    def __init__(self, runtime: SessionRuntime) -> None:
        super().__init__(runtime)
        self._consent = TurnConsent(runtime)
        self._desktop: GuardedDesktop | None = None
        self._last_active: Window | None = None

    @property
    def is_available(self) -> bool:
        """Never in a private session, since the user's apps have the network."""
        return not self.runtime.private

    async def authorize(self, intent: Intent, context: ToolContext) -> None:
        await self._consent.follow(context.session)
        if intent.action == "take_over":
            raise BylineError("The user has this desktop already. Say what they should do on it.")
        if any(it.action == "press" and it.seconds for it in intent.steps):
            raise BylineError("A key cannot be held down on the user's desktop. Use count instead.")
        async with self._connected() as desktop:
            if intent.command:
                await self._ask_to_open(desktop, intent.command, context)
            elif intent.action in ("focus", "close") or intent.window:
                await self._ask_for_window(desktop, intent.window, context)

    @asynccontextmanager
    async def use(self, intent: Intent, context: ToolContext) -> AsyncIterator[Desktop]:
        await self._consent.follow(context.session)
        async with self._connected() as desktop:
            desktop.shown.clear()
            was_asked = any(it != GRANTED for it in context.allowed.values())
            if was_asked and intent.steps and self._last_active:
                with suppress(BylineError):  # Answering gave the keys to Byline's own window.
                    await desktop.focus(self._last_active)
            yield desktop
            windows = await desktop.judged()
            active = (it.window for it in windows if it.is_allowed and it.window.is_active)
            self._last_active = next(active, self._last_active)

    async def open(self, command: str, context: ToolContext) -> None:
        async with self._connected() as desktop:
            before = _places(await desktop.windows())
            await launching.launch(_launcher(desktop, command), session_variables(os.environ))
            deadline = time.monotonic() + _WINDOW_SECONDS
            while time.monotonic() < deadline and _places(await desktop.windows()) == before:
                await asyncio.sleep(_POLL_SECONDS)

    async def installed(self) -> list[str]:
        async with self._connected() as desktop:
            return await asyncio.to_thread(launching.installed, desktop.owners.entries)

    async def sources(self, text: str, windows: Sequence[Window]) -> Sources:
        """No sandbox holds these apps, so any file may have been in their windows."""
        shown = sorted(self._desktop.shown) if self._desktop else []
        apps = tuple(f"{name} on your desktop" for name in shown)
        return Sources(reach=("/",) if apps else (), via="an app on your desktop", apps=apps)

    async def close(self) -> None:
        desktop, self._desktop = self._desktop, None
        if desktop:
            self.refs.forget()
            await desktop.close()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator["GuardedDesktop"]:
        """A desktop that was lost is connected to afresh by the next call."""
        from byline.sandbox.user_desktop.guard import GuardedDesktop

        runtime = self.runtime
        if not self._desktop:
            owners = Owners(await asyncio.to_thread(read_entries, os.environ))
            name = choose_driver(os.environ)
            driver, sign, _ = await connect(name, os.environ, runtime.home.cache, runtime.tell)
            self._desktop = GuardedDesktop(runtime.home, driver, sign, owners, self._consent)
        try:
            yield self._desktop
        except DesktopLost:
            await self.close()
            raise

    async def _ask_for_window(
        self, desktop: "GuardedDesktop", name: str, context: ToolContext
    ) -> None:
        windows = {it.for_model(): it for it in await desktop.judged()}
        target = windows[self.refs.window(name, list(windows))]
        if not target.app or target.is_protected:
            rules.require(target, "That is")
        elif not target.has_consent:
            self._consent.require_possible(target.app)
            await context.require(deed_for(target.app))

    async def _ask_to_open(
        self, desktop: "GuardedDesktop", name: str, context: ToolContext
    ) -> None:
        launcher = _launcher(desktop, name)
        app = desktop.owners.app_for(launcher.process)
        self._consent.require_possible(app)
        await context.require(OpenApp(launcher.command, app.name, app.reach, deed_for(app).key))


def _launcher(desktop: "GuardedDesktop", name: str) -> launching.Launcher:
    return launching.find(name, desktop.owners.entries, os.environ.get("PATH"))


def _places(windows: Sequence[Window]) -> set[tuple[str, bool]]:
    """It changes when a window comes, or one that was open is given the keys."""
    return {(it.id, it.is_active) for it in windows if not it.is_popup}
