"""Which sites and hosts the browser's pages may reach, asking once for a site and its hosts."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from byline.agent.approvals import Connect, Deed
from byline.agent.browser import sites
from byline.agent.browser.questions import Questions
from byline.agent.runtime import SessionRuntime
from byline.sandbox.network import NetworkAttempt, Refused
from byline.sandbox.network.gate import NOT_APPROVED

_GATHER_SECONDS = 0.3
_PRIVATE = "a private conversation's browser reaches only its own sandbox"
_NOT_INWARDS = "another site may not reach into the sandbox"


class VisitSite(Deed, frozen=True):
    """Opening a site, with the scripts, pictures and frames that its pages take from elsewhere."""

    kind = "site"
    may_last = True

    site: str

    def subject(self) -> str:
        return self.site

    def question(self) -> str:
        return f"Let the agent's browser visit {self.site}, and load what its pages use?"


class LoadFromHosts(Deed, frozen=True):
    """The other hosts of a page that needed no question itself, such as the agent's own."""

    kind = "page_hosts"
    may_last = True

    page: str
    hosts: tuple[str, ...]

    def subject(self) -> str:
        return ", ".join(self.hosts)

    def question(self) -> str:
        return f"Let a page of {self.page} load from {self.subject()}?"


@dataclass(frozen=True)
class PageRequest:
    """Something that a page wants from the network."""

    address: str
    page: str  # The address that its tab shows.
    is_navigation: bool = False  # Of the whole tab.
    is_by_user: bool = False  # They have taken over that tab.


@dataclass(frozen=True)
class _Answers:
    since: str | None  # The last reading of mail before them.
    sites: set[str] = field(default_factory=set)  # Those that the user has allowed.
    hosts: dict[str, bool] = field(default_factory=dict)  # To `LoadFromHosts`.


class Permissions:
    """The user's answers last for as long as the conversation's browser, or until it reads mail."""

    def __init__(self, runtime: SessionRuntime, questions: Questions) -> None:
        self._runtime, self._questions = runtime, questions
        self._given = _Answers(None)
        self._opened: set[str] = set()  # The sandbox's own that were opened on purpose.
        self._gathering: dict[str, set[str]] = {}  # Hosts to be asked about, by their page's site.
        self._asking: dict[object, asyncio.Future[bool]] = {}

    @property
    def _answers(self) -> _Answers:
        if (last_read := self._runtime.approvals.mail.last_read) != self._given.since:
            self._given = _Answers(last_read)
        return self._given

    def allow(self, address: str) -> None:
        """The user has agreed to its site, or it is the sandbox's and was asked for by name."""
        (self._opened if sites.is_loopback(address) else self._answers.sites).add(
            sites.site_of(address)
        )

    async def question_for(self, address: str) -> VisitSite | None:
        """What the user must allow before the browser goes there. Raises if they could not."""
        if self._runtime.private and not sites.is_loopback(address):
            raise Refused(self.refuse(address, _PRIVATE))
        return VisitSite(sites.site_of(address)) if await self._needs_answer(address) else None

    async def refusal(self, request: PageRequest) -> str | None:
        """Why it may not go to the gate, which checks its address."""
        address, page = request.address, sites.site_of(request.page)
        if sites.is_loopback(address):
            is_expected = request.is_navigation and sites.site_of(address) in self._opened
            is_allowed = is_expected or sites.is_loopback(request.page)
            return None if is_allowed else self.refuse(address, _NOT_INWARDS)
        if self._runtime.private:
            return self.refuse(address, _PRIVATE)
        if request.is_by_user or (page in self._answers.sites and not request.is_navigation):
            return None
        if not await self._needs_answer(address):
            return None
        if request.is_navigation:
            question = VisitSite(sites.site_of(address))
            is_allowed = await self._shared(
                question, lambda: self._ask_about_site(question, sites.label_of(address))
            )
        else:
            is_allowed = await self._may_load(sites.label_of(address), page)
        return None if is_allowed else self.refuse(address, NOT_APPROVED)

    def refuse(self, address: str, why: str) -> str:
        """Logs it, and returns the words for the model."""
        if url := sites.parsed(address):
            self._runtime.log(NetworkAttempt(url.raw_host or "", url.port or 0, None, False, why))
        return f"Byline refused the connection to {sites.label_of(address)}: {why}."

    def withdraw_questions(self) -> None:
        for question in self._asking.values():
            question.cancel()

    async def _needs_answer(self, address: str) -> bool:
        url, runtime = sites.parsed(address), self._runtime
        if not url or sites.is_loopback(address) or sites.site_of(address) in self._answers.sites:
            return False
        if not (label := runtime.gate.question_about(url.raw_host or "", url.port or 0)):
            return False
        return not await runtime.approvals.is_granted(Connect(label).key)

    async def _may_load(self, label: str, page: str) -> bool:
        while label not in self._answers.hosts:
            self._gathering.setdefault(page, set()).add(label)
            if not await self._shared(page, lambda: self._ask_about_hosts(page)):
                return False
        return self._answers.hosts[label]

    async def _ask_about_site(self, question: VisitSite, label: str) -> bool:
        if self._runtime.may_ask_about(label) and await self._questions.ask(question):
            self._answers.sites.add(question.site)
        return question.site in self._answers.sites

    async def _ask_about_hosts(self, page: str) -> bool:
        """Whether there was an answer."""
        await asyncio.sleep(_GATHER_SECONDS)
        labels = sorted(self._gathering.pop(page, ()))
        question = LoadFromHosts(page or "no site", tuple(labels))
        answer = all(map(self._runtime.may_ask_about, labels)) and await self._questions.ask(
            question
        )
        if answer is not None:
            self._answers.hosts.update(dict.fromkeys(labels, answer))
        return answer is not None

    async def _shared(self, key: object, ask: Callable[[], Awaitable[bool]]) -> bool:
        if key not in self._asking or self._asking[key].done():
            self._asking[key] = asyncio.ensure_future(ask())
        question = self._asking[key]
        await asyncio.wait([question])
        return not question.cancelled() and question.result()
