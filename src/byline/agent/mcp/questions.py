"""A server's questions to the user. No model sees one, or answers it."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from urllib.parse import urlsplit

from byline.agent.approvals import Deed, Key
from byline.core import hosts
from byline.core.conversation import forms
from byline.core.conversation.approval import UNATTENDED, WITHDRAWN, ApprovalDecision
from byline.core.conversation.forms import FormField
from byline.core.errors import BylineError
from byline.core.text import quotation, visible
from byline.llm.providers.wire import Json, obj, text

_LONGEST = 8000


class ConnectorQuestion(Deed, frozen=True):
    """A form to fill in, or else an address to visit. All but `server` are the server's words."""

    kind = forms.KIND
    valid_for = timedelta(hours=1)  # A call is held open meanwhile.

    server: str
    message: str
    fields: tuple[FormField, ...] = ()
    url: str = ""
    host: str = ""  # That of `url`, in ASCII.

    def subject(self) -> str:
        return self.server

    @property
    def key(self) -> Key:
        return self.kind, secrets.token_hex(8)  # One answer never serves for the next question.

    def question(self) -> str:
        server = visible(self.server)
        lines = [
            f"The connector {server} asks you this, in its own words:",
            quotation(self.message),
        ]
        if self.url:
            lines += [
                f"It wants you to visit {self.host}, which Byline has not checked:",
                quotation(self.url),
                "If you trust that, open it in your browser, and say yes when you have finished.",
            ]
        elif self.fields:
            lines += [
                "Its form asks for:",
                quotation("\n".join(it.title for it in self.fields)),
                f"Fill it in? Your answers go to {server}. Never give it a password or a key.",
            ]
        else:
            lines.append("Say yes to it?")
        return "\n".join(lines)


Ask = Callable[[ConnectorQuestion], Awaitable[ApprovalDecision]]


async def ask_nobody(question: ConnectorQuestion) -> ApprovalDecision:
    return UNATTENDED


def question_in(server: str, request: Json) -> ConnectorQuestion:
    message, url = text(request.get("message")), text(request.get("url"))
    if len(message) + len(url) > _LONGEST:
        raise BylineError(f"A question may have {_LONGEST:,} characters at most.")
    if request.get("mode") != "url":
        fields = forms.fields_in(obj(request.get("requestedSchema")))
        return ConnectorQuestion(server, message, fields)
    try:
        parts = urlsplit(url)
        # Browsers read a backslash as a slash, and would find another host.
        if parts.scheme in ("http", "https") and "\\" not in url and url.isprintable():
            host = hosts.canonical(parts.hostname or "")
            return ConnectorQuestion(server, message, url=url, host=host)
    except ValueError:
        pass
    raise BylineError("The address must be an http:// or https:// one.")


def reply_to(question: ConnectorQuestion, decision: ApprovalDecision) -> Json:
    if not decision.allows:
        return {"action": "cancel" if decision.by in ("expiry", "withdrawal") else "decline"}
    return {"action": "accept"} | ({} if question.url else {"content": decision.values or {}})


class CallsUnderWay:
    """One server's calls, whose time limits stand still while it has a question open."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._left: dict[asyncio.Timeout, float] = {}  # Seconds, as of `_since`.
        self._since = 0.0
        self._open: set[asyncio.Future[ApprovalDecision]] = set()

    @asynccontextmanager
    async def limited_to(self, seconds: float) -> AsyncIterator[None]:
        async with asyncio.timeout(None) as timer:
            self._take_elapsed()
            self._left[timer] = seconds
            self._set_timers()
            try:
                yield
            finally:
                del self._left[timer]
                # The older protocol does not say which call a question belongs to.
                if not self._left:
                    for asking in self._open:
                        asking.cancel()

    async def ask(self, question: ConnectorQuestion) -> ApprovalDecision:
        if not self._left:  # A server may not interrupt the user when it has not been called.
            return WITHDRAWN
        asking = asyncio.ensure_future(self._ask(question))
        self._take_elapsed()
        self._open.add(asking)
        self._set_timers()
        try:
            await asyncio.wait([asking])
            return WITHDRAWN if asking.cancelled() else asking.result()
        finally:
            if not asking.cancelled():
                asking.cancel()
            self._take_elapsed()
            self._open.remove(asking)
            self._set_timers()

    def _take_elapsed(self) -> None:
        now = asyncio.get_running_loop().time()
        if not self._open:
            for timer in self._left:
                self._left[timer] -= now - self._since
        self._since = now

    def _set_timers(self) -> None:
        for timer, seconds in self._left.items():
            if not timer.expired():
                timer.reschedule(None if self._open else self._since + seconds)
