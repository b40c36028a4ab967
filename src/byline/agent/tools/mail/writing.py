"""Drafting and sending."""

import asyncio
import mimetypes
from datetime import datetime
from email.utils import make_msgid
from pathlib import PurePath

import msgspec

from byline.agent import transcript
from byline.agent.entries import ApprovalDecided, ApprovalRequested, Note, encode
from byline.agent.mail import attachments, compose, sending
from byline.agent.mail.compose import File
from byline.agent.mail.deeds import Outgoing, SaveDraft, SavePrivateDraft, SendMail
from byline.agent.mail.mailbox import DRAFT, SEEN, Folder, Mailbox
from byline.agent.tools.base import ToolOutput
from byline.agent.tools.mail.call import MailCall
from byline.core.errors import BylineError
from byline.core.text import visible
from byline.store.sessions.transcripts import post

_CHANGED = "The message or an attachment changed after it was approved."


async def authorize_draft(call: MailCall) -> None:
    mail, _ = await _composed(call)
    await call.context.require(_draft_kind(call)(call.account.name, mail))


async def draft(call: MailCall) -> ToolOutput:
    mail, files = await _composed(call)
    if (approved := call.context.approved(_draft_kind(call))) and approved[0].message != mail:
        raise BylineError(f"{_CHANGED} No draft was saved.")
    own_id = make_msgid(domain=mail.sender.rpartition("@")[2])
    data = compose.own_copy(mail, await _encoded(mail, files, own_id))
    folder = await call.imap(Mailbox.destination, "drafts")
    await call.account.link.record("draft", {"message_id": own_id, "message": mail})
    try:
        await call.imap(Mailbox.append, folder, data, DRAFT, SEEN)
    except BylineError as error:
        await _require_saved(call, folder, own_id, error)
    return ToolOutput(f"Saved the draft in {visible(folder.name)}. It has not been sent.")


async def _require_saved(call: MailCall, folder: Folder, own_id: str, error: BylineError) -> None:
    """It may be only the reply that was lost."""
    call.reconnect()
    try:
        is_saved = await call.imap(Mailbox.has, folder, own_id)
    except BylineError:
        raise BylineError(f"{error} The draft may have been saved: search for it first.") from None
    if not is_saved:
        raise BylineError(f"{error} No draft was saved.")


async def authorize_send(call: MailCall) -> None:
    call.account.server("smtp")
    mail, _ = await _composed(call)
    if not mail.recipients:
        raise BylineError("The message has no recipient. Give `to`.")
    deed = SendMail(call.account.name, mail, call.runtime.private, _was_approved_before(call, mail))
    await call.context.require(deed)


async def send(call: MailCall) -> ToolOutput:
    account = call.account
    approved, own_id = _approved(call)
    try:
        mail, files = await _composed(call)
        if mail != approved:
            raise BylineError(_CHANGED)
        data = await _encoded(mail, files, own_id)
        await sending.submit(account, mail, own_id, data, lambda: _tell_unknown(call, mail))
    except sending.OutcomeUnknown as error:
        return await _find_out(call, mail, own_id, str(error))
    except BylineError as error:
        raise BylineError(f"{error} Nothing was sent, to anyone.") from None
    text = f"Sent to {', '.join(mail.recipients)}."
    answered = call.ref if call.given.id and call.given.response != "forward" else None
    try:
        await sending.file_sent(account, mail, own_id, data, answered)
    except BylineError as error:
        text += f" Do not send it again, though the mailbox may not show it. {error}"
    return ToolOutput(text)


async def recover(call: MailCall) -> ToolOutput:
    mail, own_id = _approved(call)
    if not await sending.may_have_left(call.account, own_id):
        return ToolOutput("This was interrupted before the message left. Nothing was sent.", True)
    return await _find_out(call, mail, own_id, "This was interrupted.")


async def _find_out(call: MailCall, mail: Outgoing, own_id: str, cause: str) -> ToolOutput:
    if await sending.is_in_sent(call.account, own_id):
        return ToolOutput(f"{cause} But the message is in the Sent folder, so it was sent.")
    _tell_unknown(call, mail)
    text = (
        f"{cause} The message may or may not have been sent. Do not send it again: tell the user."
    )
    return ToolOutput(text, is_error=True)


def _tell_unknown(call: MailCall, mail: Outgoing) -> None:
    call.runtime.warn(
        f"Byline cannot tell whether your message to {', '.join(mail.recipients)} was sent, and "
        "will not send it again by itself. Look in your Sent folder later, or ask a recipient."
    )
    # After a restart nobody may be watching, so the conversation keeps it too.
    note = Note(f"Byline cannot tell whether a message from {mail.sender} was sent.")
    call.runtime.store.submit(post, call.runtime.session, encode(note))


def _approved(call: MailCall) -> tuple[Outgoing, str]:
    if not (found := call.context.approved(SendMail)):
        raise BylineError("The message was not approved. Nothing was sent.")
    deed, approval, _ = found
    return deed.message, compose.message_id(approval, deed.message.sender)


def _was_approved_before(call: MailCall, mail: Outgoing) -> bool:
    entries = call.context.session.entries
    allowed = {it.approval for it in entries if type(it) is ApprovalDecided and it.decision.allows}
    allowed -= {it.id for it, _ in transcript.decisions(entries, call.context.call.id, now="")}
    earlier = (
        msgspec.convert(it.approval.details, SendMail).message
        for it in entries
        if type(it) is ApprovalRequested
        and it.approval.kind == SendMail.kind
        and it.approval.id in allowed
    )
    return any((it.recipients, it.subject) == (mail.recipients, mail.subject) for it in earlier)


def _draft_kind(call: MailCall) -> type[SaveDraft]:
    return SavePrivateDraft if call.runtime.private else SaveDraft


async def _composed(call: MailCall) -> tuple[Outgoing, list[File]]:
    given, original = call.given, None
    files = [await _file(call, name) for name in given.files]
    if given.id or given.response != "reply":
        stored = await call.imap(Mailbox.read, call.ref)
        call.quotes(stored, "headers")  # A result names the recipients that it gave.
        original = stored.mail
        for it in original.attachments if given.response == "forward" else ():
            await call.imap(Mailbox.load, call.ref, it)
            opened = await asyncio.to_thread(attachments.opened, original, it)
            files.append(File(it.name, it.media_type, opened.file()))
    wording = compose.Wording(given.to, given.cc, given.bcc, given.subject, given.text)
    return compose.outgoing(call.account.settings, wording, files, original, given.response), files


async def _file(call: MailCall, name: str) -> File:
    async with call.runtime.sandbox(writes=False) as sandbox:
        try:
            data = await asyncio.to_thread(sandbox.read, name)
        except OSError as error:
            raise BylineError(f"{name} cannot be attached: {error.strerror}.") from None
    media_type, packing = mimetypes.guess_type(name)
    shown = PurePath(name).name.encode(errors="replace").decode()
    return File(
        shown, media_type if media_type and not packing else "application/octet-stream", data
    )


async def _encoded(mail: Outgoing, files: list[File], own_id: str) -> bytes:
    now = datetime.now().astimezone()
    return await asyncio.to_thread(compose.encoded, mail, files, own_id, now)
