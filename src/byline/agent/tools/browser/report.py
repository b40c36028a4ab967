"""The result of a call: what was done, what else has happened, and the page."""

import asyncio
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from playwright.async_api import Error

from byline.agent.browser import guard, sites, view, workspace_server
from byline.agent.browser.browser import Browser
from byline.agent.browser.observation import Observation, capture, observe, screenshot
from byline.agent.browser.tab import DialogOpen, Tab
from byline.agent.browser.view import View, untrusted
from byline.agent.details import ScreenAction
from byline.agent.entries import Sources
from byline.agent.exposure.programs import identities, names
from byline.agent.screens import filmstrip_frame
from byline.agent.tools.base import ToolContext, ToolOutput
from byline.agent.tools.browser import sign_in
from byline.agent.tools.browser.arguments import Arguments
from byline.agent.tools.tracing import Tracing
from byline.core.conversation import Image
from byline.core.screen import HEIGHT, WIDTH
from byline.core.text import clipped, plural

_WITHOUT_FRAME = ("view", "read", "find", "console")
_LONGEST_MESSAGE = 400
_NARROWEST = 240


@dataclass
class Report:
    """Every text that a page had a hand in is redacted before it is cut short."""

    arguments: Arguments
    context: ToolContext
    browser: Browser
    tab: Tab

    async def make(self, done: str, is_error: bool, uploaded: list[Path]) -> ToolOutput:
        tab, action = self.tab, self.arguments.action
        body, seen = "", None
        images: tuple[Image, ...] = ()
        frame = None
        with suppress(DialogOpen):
            if not tab.dialog:
                seen = await observe(tab)
                if guard.offers_sign_out(seen.content):
                    self.browser.accounts.add(tab.page.url)
                body = "" if tab.page.url.startswith("chrome-error:") else self._body(seen)
                if action == "screenshot":
                    picture = await self._screenshot()
                    images = (Image("image/jpeg", b64encode(picture).decode()),)
                    frame = await asyncio.to_thread(filmstrip_frame, picture)
                elif action not in _WITHOUT_FRAME:
                    frame = await self._frame(seen)
        lines = [done if done.endswith(".") else f"{done}.", *await self._notes(seen), body]
        text = "\n".join(filter(None, lines))
        details = ScreenAction("browser", clipped(done, 200), self._short(tab.page.url, 300))
        sources = await self._sources(text, uploaded)
        return ToolOutput(
            text, is_error, images, sources, details, action in ("wait", "ask_user"), frame=frame
        )

    def _short(self, text: str, longest: int) -> str:
        return clipped(self.tab.redactor.text(text), longest)

    def _body(self, seen: Observation) -> str:
        refs, size = self.browser.refs, min(view.SIZE, self.context.limits.output * 3 // 4)
        page = View(
            seen.content,
            self.tab.page.url,
            lambda it: refs.name(seen.frames[it.document], it),
            size,
        )
        match self.arguments.action:
            case "read":
                return page.part(self.arguments.part or 1)
            case "find":
                return page.search(self.arguments.text)
            case "console":
                return self._console(size)
            case "screenshot":
                return ""
        return page.screen()

    def _console(self, size: int) -> str:
        messages = [self._short(it, _LONGEST_MESSAGE) for it in self.tab.messages]
        self.tab.messages.clear()
        self.tab.new_errors = 0
        if not messages:
            return "Nothing new has been logged, and no request has failed."
        return untrusted("\n".join(messages)[-size:])

    async def _screenshot(self) -> bytes:
        tab, width = self.tab, self.arguments.width
        if not width:
            return await screenshot(tab)
        try:
            await tab.run(
                tab.page.set_viewport_size({"width": max(width, _NARROWEST), "height": HEIGHT})
            )
            await tab.settle()
            return await screenshot(tab)
        finally:
            await tab.run(tab.page.set_viewport_size({"width": WIDTH, "height": HEIGHT}))

    async def _frame(self, seen: Observation) -> Image | None:
        tab, browser = self.tab, self.browser
        may_show_password = seen.password_boxes or browser.accounts.is_signed_in(tab.page.url)
        with suppress(Error):  # The page is going on to another.
            picture = await (screenshot(tab) if may_show_password else capture(tab))
            return await asyncio.to_thread(filmstrip_frame, picture)
        return None

    async def _notes(self, seen: Observation | None) -> list[str]:
        tab = self.tab
        status = f" (status {tab.status})" if tab.status >= 400 else ""
        lines = (
            []
            if tab.page.url.startswith("chrome-error:")
            else [f"Page: {self._short(tab.page.url, 300)}{status}"]
        )
        if len(tabs := self.browser.tabs_of(tab.owner)) > 1:
            places = {it.number: clipped(it.redactor.text(it.page.url), 60) for it in tabs}
            places[tab.number] = "(this one)"
            listed = (f"{number} {place}" for number, place in sorted(places.items()))
            tab.visited |= {it.page.url for it in tabs}
            lines.append(f"Tabs: {', '.join(listed)}")
        if tab.downloads:
            download, redactor = tab.downloads[-1]
            name = view.quoted(redactor.text(download.suggested_filename), 80)
            lines.append(f"A download has begun: {name}. Save it with `download`.")
        if tab.chooser:
            lines.append("The page asks for a file. Give it with `upload`.")
        if tab.new_errors:
            lines.append(f"`console` has {plural(tab.new_errors, 'new error')}.")
        if seen and (logins := await self._logins(seen)):
            lines.append(f"For `login` here, the vault has: {logins}.")
        said = list(tab.notes)
        if tab.dialog:
            lines.append(f"A {tab.dialog.type} dialog is open. Answer it with `dialog`.")
            said.append(tab.dialog.message)
        if said:
            lines.append(untrusted("\n".join(self._short(it, _LONGEST_MESSAGE) for it in said)))
        tab.notes.clear()
        tab.new_errors = 0
        return lines

    async def _logins(self, seen: Observation) -> str:
        asks = any(it.role == "password" and not it.is_secret for it in seen.content.controls)
        if not asks and self.browser.accounts.is_signed_in(self.tab.page.url):
            return ""
        return ", ".join(login.name for login in await sign_in.usable(self.browser, self.tab))

    async def _sources(self, text: str, uploaded: list[Path]) -> Sources:
        """Of every page since the last result, since one can pass its text on to the next."""
        tab, runtime = self.tab, self.context.runtime
        addresses = {*(frame.url for frame in tab.page.frames), *tab.visited}
        tab.visited = set()
        if self.arguments.action == "console":
            addresses, tab.logged_by = addresses | tab.logged_by, set()
        local = {sites.label_of(it) for it in addresses if sites.is_loopback(it)}
        sources = Sources()
        if local - {workspace_server.HOST}:
            # The agent's own server may have read any file that a command can.
            async with runtime.sandbox(writes=False) as sandbox:
                boundary = sandbox.boundary
            via = "the agent's own server"
            sources = await runtime.get(Tracing).sources(text, None, boundary, (), via)
        shown, earlier = self.browser.gate.workspace.account() if local else ([], [])
        remote = (sites.parsed(it) for it in addresses if not sites.is_loopback(it))
        return replace(
            sources,
            files=tuple(dict.fromkeys((*sources.files, *names(shown)))),
            opened=(*sources.opened, *names([*earlier, *uploaded])),
            identities=sources.identities | identities([*shown, *earlier, *uploaded]),
            sites=tuple(sorted({url.raw_host or "" for url in remote if url})),
        )
