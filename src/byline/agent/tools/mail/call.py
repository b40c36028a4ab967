"""One call of the `mail` tool: its account, its connection and the messages that it quotes."""

import hashlib
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace

from byline.agent.accounts.link import Link
from byline.agent.entries import MailPart, MailSource, Sources, ToolFinished
from byline.agent.mail import search
from byline.agent.mail.account import Account
from byline.agent.mail.connection import Connection, connected
from byline.agent.mail.mailbox import Mailbox, MessageRef, Stored
from byline.agent.tools.base import ToolContext
from byline.agent.tools.mail.arguments import MailArguments, usable_accounts
from byline.core.errors import BylineError

P = ParamSpec("P")
T = TypeVar("T")


class MailCall:
    """It connects when it first needs to."""

    def __init__(self, given: MailArguments, context: ToolContext, stack: AsyncExitStack) -> None:
        self.given, self.context, self.runtime, self._stack = given, context, context.runtime, stack
        self.sources = Sources()
        self._opened: tuple[Connection, Mailbox] | None = None
        self._ids = [it for it in (given.id, given.after, *given.ids) if it]
        self.account = self._chosen_account()

    @property
    def ref(self) -> MessageRef:
        if not self.given.id:
            raise BylineError(f"{self.given.action} needs a message's `id`. A search gives them.")
        return MessageRef.parse(self.given.id)

    async def imap(
        self, work: Callable[Concatenate[Mailbox, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        if not self._opened:
            self._check_ids()
            connection = await self._stack.enter_async_context(connected(self.account, "imap"))
            self._opened = connection, Mailbox(connection.client, self.account.name)
        connection, mailbox = self._opened
        return await connection.run(work, mailbox, *args, **kwargs)

    def reconnect(self) -> None:
        """The next use of `imap` opens a new connection."""
        self._opened = None

    def quotes(self, stored: Stored, part: MailPart, text: str = "") -> None:
        """Before any part of it can reach a result or an error."""
        mail = stored.mail
        facts = mail.key, mail.named("from"), search.subject(stored), mail.date
        quoted = f"{self.given.offset} {text}".encode(errors="replace")
        digest = hashlib.sha256(quoted).hexdigest()[:32]
        source = MailSource(self.account.name, *facts, part, digest)
        self.sources = replace(self.sources, mail=(*self.sources.mail, source))

    def _chosen_account(self) -> Account:
        usable = usable_accounts(self.runtime)
        named = {MessageRef.parse(it).account for it in self._ids}
        named |= {self.given.account.lower()} - {""}
        if len(named) > 1:
            raise BylineError("One call can use only one account, and its messages.")
        wanted = next(iter(named or usable), "")
        matching = [n for n, it in usable.items() if wanted in (n, it.address.lower())]
        if not matching or (not named and len(usable) > 1):
            raise BylineError(
                f"Give an `account` of these: {', '.join(usable) or 'there is none'}."
            )
        link = Link(self.runtime.store, "mail", matching[0], self.runtime.session)
        return Account(self.runtime.home, usable[link.name], link)

    def _check_ids(self) -> None:
        """The numbers of a made-up id could carry something private to the server."""
        if not self.runtime.private:
            return
        results = [it for it in self.context.session.entries if isinstance(it, ToolFinished)]
        shown = "\n".join(it.result.text for it in results if it.sources.mail)
        for ref in map(MessageRef.parse, self._ids):
            if f"\n[id={ref}]" not in f"\n{shown}":
                raise BylineError("A private session can use only ids that its own searches gave.")


@asynccontextmanager
async def begun(given: MailArguments, context: ToolContext) -> AsyncIterator[MailCall]:
    async with AsyncExitStack() as stack:
        yield MailCall(given, context, stack)
