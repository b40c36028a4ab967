"""How a request to a store fails. No message holds a token, but one may quote the store."""

from byline.agent.shopping.ucp.model import Message
from byline.core.errors import BylineError


class StoreError(BylineError):
    """Always one of `NotSent`, `Rejected` and `ReplyLost`."""


class NotSent(StoreError):
    """The request certainly did not reach the store."""


class NoUcp(NotSent):
    """The store does not speak the protocol, or no version that Byline does."""


class Unsupported(NotSent):
    """The store lacks the capability."""


class Rejected(StoreError):
    """The store answered that it did not do it. That says nothing of an earlier try."""

    def __init__(
        self,
        text: str,
        code: str = "",
        status: int | None = None,
        messages: tuple[Message, ...] = (),
        continue_url: str = "",
    ) -> None:
        super().__init__(text)
        self.code = code
        self.status = status  # HTTP's.
        self.messages = messages
        self.continue_url = continue_url


class ReplyLost(StoreError):
    """It may have been done: no reply came, or one that settles nothing.

    That includes a server error, a reply that cannot be read, and a conflict (409) on completing.
    Read the checkout before anything else, and repeat a completion only with the same key.
    """
