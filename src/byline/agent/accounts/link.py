"""The way out to one account's servers, and the record of what went there."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from byline.core import hosts
from byline.sandbox.network import Gate, NetworkAttempt
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.account_log import AccountKind, log_sent
from byline.store.sessions.network_log import log_in_background

NO_SESSION = ""  # The user's own commands and pages.


@dataclass(frozen=True)
class Link:
    """One account, as one session uses it."""

    store: AsyncStore
    kind: AccountKind
    name: str
    session: str = NO_SESSION

    def gate(self, configured: Iterable[tuple[str, int]], allow: Iterable[str] = ()) -> Gate:
        """For the hosts and ports that the user wrote down, wherever those are.

        Any other that their servers name, such as where to sign in, must have a public address,
        or be in `allow`, which is `[network] allow`, by more than a wildcard.
        An address that a model gave never belongs here, since nobody is asked.
        """
        listed = ["*", *(hosts.join(host, port) for host, port in configured)]
        listed += [entry for entry in allow if "*" not in entry]
        return Gate(lambda: listed, _never, self._log_visit)

    async def record(self, action: str, sent: Any) -> None:
        """Before it is sent. `sent` is shown to the user, and must hold no password or token."""
        await self.store.write(log_sent, self.session, self.kind, self.name, action, sent)

    def _log_visit(self, attempt: NetworkAttempt) -> None:
        log_in_background(self.store, self.session, attempt, logging.getLogger(__name__).warning)


async def _never(host: str) -> bool:
    return False
