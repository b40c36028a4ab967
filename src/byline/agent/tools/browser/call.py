"""One call, from its questions to its result. Whatever goes wrong costs only this call."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from msgspec.structs import replace
from playwright.async_api import Error

from byline.agent.browser import guard, sites
from byline.agent.browser.browser import Browser
from byline.agent.browser.live import LiveBrowser
from byline.agent.browser.page_script import StaleRef
from byline.agent.browser.permissions import PageRequest
from byline.agent.browser.tab import DialogOpen, Hung, Tab, TabLost
from byline.agent.screens import TakeOver
from byline.agent.tools.base import ApprovalRefused, ToolContext, ToolOutput
from byline.agent.tools.browser import consent, files, sign_in, targets
from byline.agent.tools.browser.actions import Actions
from byline.agent.tools.browser.arguments import CHANGING, Arguments
from byline.agent.tools.browser.report import Report
from byline.agent.tools.browser.targets import Aimed
from byline.core.errors import BylineError
from byline.sandbox.network.gate import NOT_APPROVED

_LOOKING = {
    "view": "Looked at the page", "read": "Read the page", "find": "Searched the page",
    "console": "Read the console", "screenshot": "Took a screenshot",
    "ask_user": "The user has handed the browser back",
}  # fmt: skip
_UNKNOWN = "The action may or may not have had its effect: check before you repeat it."


@dataclass
class Call:
    """`authorize` and `execute` each get their own."""

    arguments: Arguments
    context: ToolContext
    browser: Browser
    screen: LiveBrowser

    async def authorize(self) -> None:
        arguments, context, browser = self.arguments, self.context, self.browser
        if arguments.action == "ask_user":
            self._tab()
            return await context.require(TakeOver("browser", arguments.text[:500]))
        if address := await self._address():
            await self._authorize_visit(address)
        elif arguments.action in CHANGING:
            async with self._acting():
                tab = self._tab()
                if arguments.action == "login":
                    login = await sign_in.chosen(arguments.name, browser, tab)
                    await context.require(
                        sign_in.UseLogin(login.name, login.origin, login.username)
                    )
                # `execute` meets these again, and can show the page with them.
                with suppress(StaleRef, DialogOpen):
                    aimed = await self._aimed(tab)
                    if deed := await consent.for_action(arguments, aimed, browser, tab):
                        await context.require(deed)
        return None

    async def execute(self) -> ToolOutput:
        async with self._acting():
            output = await self._execute()
            await self.browser.save()
        return replace(output, text=self._redacted(output.text))

    @asynccontextmanager
    async def _acting(self) -> AsyncIterator[None]:
        browser = self.browser
        async with self.screen.acting():
            try:
                await browser.refresh()
                with browser.questions.during_call():
                    yield
            except ApprovalRefused:
                raise
            except (Error, BylineError) as error:
                raise BylineError(self._redacted(await self._recovered(error))) from None
            finally:
                browser.permissions.withdraw_questions()

    async def _recovered(self, error: Error | BylineError) -> str:
        browser, tab = self.browser, self.browser.current(self.context.session.id)
        is_suspect = not tab and (browser.is_running or isinstance(error, Hung | TabLost))
        if browser.has_crashed or (is_suspect and not await browser.is_answering()):
            await browser.stop(saves=False)
            return f"The browser crashed or hung, and its tabs are gone. {_UNKNOWN} Use `open`."
        if tab and (isinstance(error, Hung) or tab.is_crashed):
            what = "crashed" if tab.is_crashed else "stopped answering"
            await browser.close_tab(tab)
            return f"The page {what}, and its tab was closed. {_UNKNOWN}"
        return _message(error)

    def _redacted(self, text: str) -> str:
        tab = self.browser.current(self.context.session.id)
        return self.browser.passwords.redactor_for(tab.page.url if tab else "").text(text)

    def _tab(self) -> Tab:
        if not (tab := self.browser.current(self.context.session.id)):
            raise BylineError("No page is open. Use `open`.")
        return tab

    async def _address(self) -> str:
        if self.arguments.action not in ("open", "download") or not self.arguments.url:
            return ""
        return await files.address_for(self.arguments.url, self.context.runtime)

    async def _aimed(self, tab: Tab) -> Aimed | None:
        if tab.dialog and self.arguments.action not in ("dialog", "open", *_LOOKING):
            raise DialogOpen("Nothing was done.")
        await tab.until_answered()
        return await targets.aimed_by(self.arguments, self.browser, tab)

    async def _authorize_visit(self, address: str) -> None:
        runtime = self.context.runtime
        if question := await self.browser.permissions.question_for(address):
            try:
                if not runtime.may_ask_about(sites.label_of(address)):
                    raise ApprovalRefused(
                        f"{question.site} is not under [network] allow in config.toml."
                    )
                await self.context.require(question)
            except ApprovalRefused:
                self.browser.permissions.refuse(address, NOT_APPROVED)
                raise
        if not self.browser.is_running:
            await self.browser.accounts.load()
        if deed := consent.for_address(address, self.browser):
            await self.context.require(deed)

    async def _execute(self) -> ToolOutput:
        arguments, browser, owner = self.arguments, self.browser, self.context.session.id
        if arguments.action in ("tab", "close_tab"):
            done = await self._change_tab()
            if not browser.current(owner):
                return ToolOutput(f"{done}. No page is open.")
            return await Report(arguments, self.context, browser, self._tab()).make(done, False, [])
        address = await self._address()
        if address and (arguments.new_tab or not (browser.is_running and browser.current(owner))):
            await browser.new_tab(owner)
        tab = self._tab()
        await browser.bring_forward(tab)
        tab.begin_action()
        actions = Actions(arguments, browser, tab, None)
        try:
            done, is_error = await self._act(actions, address), False
        except (Hung, TabLost):
            raise
        except (BylineError, Error) as error:
            if browser.has_crashed:
                raise
            done, is_error = _message(error), True
        if tab.failure:
            done, is_error = tab.failure, True
        if not (shown := browser.current(owner)):
            if not await browser.is_answering():
                raise TabLost("The tab closed.")
            return ToolOutput(f"{done}. The tab then closed, and no page is open.", is_error)
        # A redirect can reach another site over a connection that an allowed page had opened.
        arrival = PageRequest(shown.page.url, shown.page.url, is_navigation=True)
        if sites.parsed(shown.page.url) and (refusal := await browser.permissions.refusal(arrival)):
            done, is_error = refusal, True
            await shown.run(shown.page.goto("about:blank"))
        report = Report(arguments, self.context, browser, shown)
        return await report.make(shown.redactor.text(done), is_error, actions.uploaded)

    async def _act(self, actions: Actions, address: str) -> str:
        browser, tab, action = self.browser, actions.tab, self.arguments.action
        if action in _LOOKING:
            return _LOOKING[action]
        actions.aimed = aimed = await self._aimed(tab)
        await self._apply_approvals(tab, aimed, address)
        if action == "open":
            await actions.open(address)
            done = f"Opened {sites.label_of(address)}"
        elif action == "download":
            done = await actions.download(address)
        else:
            done = await getattr(actions, action)()
        with suppress(DialogOpen):
            try:
                await browser.settle(tab)
            except TabLost:
                if browser.has_crashed or any(it.is_crashed for it in browser.tabs):
                    raise
        has_password = bool(aimed and aimed.target.is_sign_in and action in CHANGING)
        if (has_password or action == "login") and (landed := browser.current(tab.owner)):
            # A sign-in often ends on another site than it began on.
            browser.accounts.add(aimed.frame.url if aimed else "", landed.page.url)
        return done

    async def _apply_approvals(self, tab: Tab, aimed: Aimed | None, address: str) -> None:
        arguments, permissions = self.arguments, self.browser.permissions
        is_approved = any(kind == guard.WebAction.kind for kind, _ in self.context.allowed)
        if address:
            await tab.answer_dialog(accept=False)
            if sites.is_loopback(address) or await permissions.question_for(address):
                permissions.allow(address)
        elif not is_approved and await consent.for_action(arguments, aimed, self.browser, tab):
            raise BylineError("The page has changed, so nothing was done. Try again.")
        if is_approved or arguments.action not in ("wait", "scroll", "hover", "dialog"):
            tab.is_approved = is_approved or bool(aimed and guard.signs_in(aimed.target))

    async def _change_tab(self) -> str:
        number, tab = self.arguments.tab, self._tab()
        tabs = {it.number: it for it in self.browser.tabs_of(tab.owner)}
        if number and number not in tabs:
            raise BylineError(f"There is no tab {number}. The tabs are {sorted(tabs)}.")
        tab = tabs.get(number, tab)
        if self.arguments.action == "close_tab":
            await self.browser.close_tab(tab)
            return f"Closed tab {tab.number}"
        with suppress(DialogOpen):
            await self.browser.bring_forward(tab)
        return f"Switched to tab {tab.number}"


def _message(error: Error | BylineError) -> str:
    """The rest of Playwright's is a log, which quotes the page's HTML."""
    if isinstance(error, BylineError):
        return str(error)
    return f"The browser could not do that: {error.message.splitlines()[0].partition(': ')[2]}"
