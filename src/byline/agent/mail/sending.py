"""Sending a message at most once, and finding out what became of one."""

import asyncio
import smtplib
from collections.abc import Callable
from contextlib import suppress

from byline.agent.mail import compose
from byline.agent.mail.account import Account
from byline.agent.mail.connection import Connection, connected
from byline.agent.mail.deeds import Outgoing
from byline.agent.mail.mailbox import ANSWERED, SEEN, Mailbox, MessageRef
from byline.core.errors import BylineError
from byline.store.sessions.account_log import sent_to

_SEND = "send"
_FILING_WAITS = (0, 1, 3)  # Seconds. A server that files sent mail itself takes a moment.


class OutcomeUnknown(BylineError):
    """The server may have taken the message."""


async def submit(
    account: Account, mail: Outgoing, message_id: str, data: bytes, cut_short: Callable[[], None]
) -> None:
    """Any error but `OutcomeUnknown` means that nobody got it.

    `cut_short` is called if this is cancelled when the server may already have the message.
    """
    async with connected(account, "smtp") as connection:
        await account.link.record("recipients", {"from": mail.sender, "to": mail.recipients})
        await connection.run(_name_recipients, connection, mail, len(data))
        # After a crash, this row tells a message that may have left from one that cannot have.
        await account.link.record(_SEND, {"message_id": message_id, "message": mail})
        try:
            code, words = await connection.run(_transmit, connection.client, data)
        except BylineError as error:
            raise OutcomeUnknown(str(error)) from None
        except asyncio.CancelledError:
            cut_short()
            raise
        if 400 <= code < 600:
            raise BylineError(f"The server refused the message: {connection.reply(code, words)}.")
        if code != 250:
            raise OutcomeUnknown(f"The server answered {connection.reply(code, words)}.")


async def may_have_left(account: Account, message_id: str) -> bool:
    rows = await account.link.store.read(sent_to, "mail", account.name)
    return any(it.action == _SEND and it.sent["message_id"] == message_id for it in rows)


async def is_in_sent(account: Account, message_id: str) -> bool:
    """False proves nothing."""
    with suppress(BylineError):
        async with connected(account, "imap") as connection:
            mailbox = Mailbox(connection.client, account.name)
            sent = await connection.run(mailbox.destination, "sent")
            for seconds in _FILING_WAITS if account.settings.files_sent else (0,):
                await asyncio.sleep(seconds)
                if await connection.run(mailbox.has, sent, message_id):
                    return True
    return False


async def file_sent(
    account: Account, mail: Outgoing, message_id: str, data: bytes, answered: MessageRef | None
) -> None:
    """Keeps a copy, unless the server does, and marks the message that it answers."""
    if account.settings.files_sent and not answered:
        return
    async with connected(account, "imap") as connection:
        mailbox = Mailbox(connection.client, account.name)
        if not account.settings.files_sent:
            sent = await connection.run(mailbox.destination, "sent")
            if not await connection.run(mailbox.has, sent, message_id):
                await account.link.record("keep a copy", {"message_id": message_id})
                await connection.run(mailbox.append, sent, compose.own_copy(mail, data), SEEN)
        if answered:
            await account.link.record("mark answered", {"id": str(answered)})
            await connection.run(mailbox.mark, [answered], ANSWERED, True)


def _name_recipients(connection: Connection, mail: Outgoing, size: int) -> None:
    """The user approved all of them or none."""
    client: smtplib.SMTP = connection.client
    code, words = client.mail(mail.sender, [f"SIZE={size}"] if client.has_extn("size") else [])
    if code != 250:
        raise smtplib.SMTPSenderRefused(code, words, mail.sender)
    replies = {address: client.rcpt(address) for address in mail.recipients}
    if refused := [f"{to} ({connection.reply(*it)})" for to, it in replies.items() if it[0] > 251]:
        raise BylineError(f"The server refused {', '.join(refused)}.")


def _transmit(client: smtplib.SMTP, data: bytes) -> tuple[int, bytes]:
    try:
        return client.data(data)
    except smtplib.SMTPDataError as error:  # It refused before any of the message was sent.
        return error.smtp_code, str(error.smtp_error).encode()
