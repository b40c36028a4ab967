"""What a channel's adapter does. It speaks one service's protocol, and decides nothing.

Pairing, commands, approvals, privacy, splitting and retries are the same for every service, and
are done around it. An adapter raises `ChannelError` alone, in words that hold no secret.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

from byline.agent.accounts.link import Link
from byline.core.config import Home
from byline.core.config.channels import ChannelSettings
from byline.core.errors import BylineError
from byline.interfaces.channels.secrets import ChannelSecrets


class ChannelError(BylineError):
    """The service failed or could not be reached. The same is tried again later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # In seconds, if the service said.


class Rejected(ChannelError):
    """The service will never take this one message, or give this one file. Others may pass."""


class Contested(ChannelError):
    """Another program is reading the same account, and takes some of its messages."""


class Attachment(Struct, frozen=True, kw_only=True):
    """A file that came with a message, and has not been downloaded."""

    reference: str  # Whatever `download` needs, even after a restart.
    name: str
    media_type: str = ""
    size: int | None = None
    is_voice: bool = False


class Incoming(Struct, frozen=True, kw_only=True):
    """A message to the bot, or a press of a button. The bot's own messages are left out."""

    id: str  # The same each time that it is delivered.
    chat: str
    sender: str  # An id that the service vouches for, and that nobody else can take.
    sender_name: str = ""
    is_direct: bool  # From a person, in a chat that nobody else can read. Others are dropped.
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    reply_to: str | None = None  # As `send` returned it. For a press, the button's message.
    button: str | None = None  # The `data` of the one that was pressed.
    is_forwarded: bool = False  # So its words are another's, and never a command or an answer.
    problem: str | None = None  # Why it cannot be read. The paired person is told this.


class Batch(Struct, frozen=True):
    """Messages, oldest first, and the place after them."""

    messages: tuple[Incoming, ...]
    cursor: str | None


class Button(Struct, frozen=True):
    """An answer to a question."""

    label: str
    data: str  # At most 64 bytes.


class File(Struct, frozen=True):
    """A file to send."""

    name: str
    media_type: str
    data: bytes


class Outgoing(Struct, frozen=True, kw_only=True):
    """One message: plain text that fits `max_text`, or else one file."""

    id: str  # The same for each try, so a service that can do so drops repeats. URL-safe.
    chat: str = ""  # Empty for a one-way channel.
    text: str = ""  # Never read as markup, and its links get no preview.
    file: File | None = None
    buttons: tuple[Button, ...] = ()
    reply_to: str | None = None  # As `send` returned it.
    # For one-way channels:
    kind: str = "message"
    title: str = ""
    session: str | None = None
    link: str | None = None
    time: str = ""


class Bot(Struct, frozen=True):
    """The account that the user writes to."""

    id: str  # If it changes, the cursor and the pairing are dropped.
    name: str  # As the user would search for it.
    pairing_link: str  # Opens a chat with it. Any "{code}" is replaced by the pairing code.


class Pairing(Struct, frozen=True):
    """Whom the channel listens to."""

    person: str | None = None
    chat: str | None = None
    is_open: bool = False  # A code is waiting to be used.


@dataclass(frozen=True)
class AdapterContext:
    """What an adapter is made from. Making one does no I/O."""

    name: str
    settings: ChannelSettings
    secrets: ChannelSecrets
    home: Home
    link: Link  # Every connection goes through its gate.
    pairing: Callable[[], Awaitable[Pairing]]  # For a service where a bot must accept invitations.


class Sender(Protocol):
    """A one-way channel."""

    async def send(self, message: Outgoing) -> str:
        """Returns the service's id for the message, which a reply to it will name."""

    async def aclose(self) -> None: ...


class ChatAdapter(Sender, Protocol):
    """A two-way channel. After `connect`, `send` and `download` may run while `receive` waits.

    A service that has no buttons offers them as words to type, and reports those as a press.
    """

    max_text: int  # In UTF-16 units.
    max_file: int  # In bytes, to send.

    async def connect(self) -> Bot:
        """Signs in. It is called first, and again after `receive` has failed."""

    async def receive(self, cursor: str | None, wait: float) -> Batch:
        """What came after `cursor`, waiting up to `wait` seconds for something.

        Only this acknowledges what came before `cursor`, which by then is in the store.
        """

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        """Raises `Rejected` if it has more than `limit` bytes."""

    async def acknowledge_press(self, press: Incoming) -> None:
        """Tells the person's app that a press of a button has arrived."""

    async def remove_buttons(self, chat: str, message: str) -> None:
        """From a question that is no longer open."""
