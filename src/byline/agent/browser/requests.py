"""Each request of each page is held until it is known that it may go."""

from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import BrowserContext, Error, Request, Route

from byline.agent.browser import guard, sites
from byline.agent.browser.accounts import Accounts
from byline.agent.browser.gate import BrowserGate
from byline.agent.browser.permissions import PageRequest
from byline.agent.browser.questions import Questions
from byline.agent.browser.tab import Tab
from byline.core.text import clipped


class RequestFilter:
    """A redirect cannot be held, so the gate holds its connection."""

    def __init__(
        self,
        gate: BrowserGate,
        accounts: Accounts,
        questions: Questions,
        tabs: Callable[[], list[Tab]],
    ) -> None:
        self.opening: set[Request] = set()  # For tabs that Playwright has not yet told of.
        self._gate, self._accounts, self._questions, self._tabs = gate, accounts, questions, tabs

    async def attach(self, context: BrowserContext) -> None:
        self.opening.clear()
        self._gate.forget_requests()
        context.on("request", self._began)
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._ended)
        await context.route("**/*", self._hold)

    def _began(self, request: Request) -> None:
        if request.redirected_from:
            self._gate.announce(request, self._described(request)[1])

    def _ended(self, request: Request) -> None:
        self._gate.finish(request, request.url)
        if request.failure:
            self.opening.discard(request)

    async def _hold(self, route: Route, request: Request) -> None:
        tab, wanted = self._described(request)
        refusal = await self._gate.announce(request, wanted)
        if not refusal and tab and not wanted.is_by_user:
            refusal = await self._unapproved(request, wanted, tab)
        if refusal:
            self._gate.finish(request, request.url)
            if tab:
                tab.report_failure(request, refusal, wanted.is_navigation)
        with suppress(Error):  # The tab has closed.
            await (route.abort("aborted") if refusal else route.continue_())

    def _described(self, request: Request) -> tuple[Tab | None, PageRequest]:
        tabs, is_navigation = self._tabs(), request.is_navigation_request()
        try:
            frame = request.frame
        except Error:  # A new tab's first request comes before its frame, and before its opener.
            self.opening.add(request)
            is_by_user = bool(tabs) and tabs[-1].is_taken
            is_by_user &= not any(sites.is_loopback(it.page.url) for it in tabs)
            return next(reversed(tabs), None), PageRequest(request.url, "", True, is_by_user)
        tab, page = next((it for it in tabs if it.page is frame.page), None), frame.page.url
        is_navigation &= frame.parent_frame is None
        return tab or next(reversed(tabs), None), PageRequest(
            request.url, page, is_navigation, bool(tab and tab.acts_for_user)
        )

    async def _unapproved(self, request: Request, wanted: PageRequest, tab: Tab) -> str | None:
        if not self._accounts.is_signed_in(request.url):
            return None
        site, body = sites.site_of(request.url), request.post_data_buffer or b""
        is_agents = sites.is_loopback(wanted.page) and sites.site_of(wanted.page) != site
        if tab.is_approved and not is_agents:
            return None
        commits = guard.request_commits(
            request.method, request.url, request.is_navigation_request(), body
        )
        if sites.site_of(wanted.page) != site:
            commits |= guard.is_forged(request.method, request.headers, is_agents)
        if not commits:
            return None
        hide = tab.redactor.text
        what = clipped(hide(f"{request.method} {request.url}"), 200)
        sent = clipped(hide(body[:20_000].decode(errors="replace")), 1000)
        page = clipped(hide(wanted.page), 300) or "a new tab"
        if await self._questions.ask(guard.WebAction(site, page, f"send {what}", sent)):
            return None
        tab.notes.append(message := f"The user did not allow the page to send {what}")
        return message
