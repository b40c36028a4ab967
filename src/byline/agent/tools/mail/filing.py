"""Moving and marking messages."""

from byline.agent.mail import search
from byline.agent.mail.deeds import FiledMessage, FileMail, Filing
from byline.agent.mail.mailbox import FLAGGED, SEEN, Folder, Mailbox, MessageRef, Stored, gone
from byline.agent.tools.base import ToolOutput
from byline.agent.tools.mail.call import MailCall
from byline.core.errors import BylineError, NotFound
from byline.core.text import plural, visible

_MARKS = {
    "read": (SEEN, True),
    "unread": (SEEN, False),
    "flag": (FLAGGED, True),
    "unflag": (FLAGGED, False),
}


async def authorize(call: MailCall) -> None:
    refs, change = _wanted(call)
    target = await call.imap(_target, change, call)
    if target and target.role == "trash":  # An answer about moving does not cover it.
        change = "trash"
    messages = await call.imap(_described, refs)
    is_new = call.given.create and await call.imap(_is_new, target)
    deed = FileMail(call.account.name, change, target.name if target else "", messages, is_new)
    await call.context.require(deed)


async def file(call: MailCall) -> ToolOutput:
    refs, change = _wanted(call)
    target = await call.imap(_target, change, call)
    sent = {"ids": [str(it) for it in refs], "folder": target and target.name}
    await call.account.link.record(change, sent)
    for done, ref in enumerate(refs):
        try:
            if target:
                await call.imap(Mailbox.move, ref, target)
            else:
                await call.imap(Mailbox.mark, [ref], *_MARKS[change])
        except BylineError as error:
            raise BylineError(
                f"{error} {done} of {len(refs)} had been done by then, and {ref} may have been."
            ) from None
    count = plural(len(refs), "message")
    if target:
        return ToolOutput(f"Moved {count} to {visible(target.name)}, where each has a new id.")
    return ToolOutput(f"Marked {count}: {change}.")


def _wanted(call: MailCall) -> tuple[list[MessageRef], Filing]:
    given = call.given
    refs = list(dict.fromkeys(MessageRef.parse(it) for it in (*given.ids, given.id) if it))
    change = given.change or ("move" if given.folder else None)
    if not refs or not change or (change == "move" and not given.folder):
        raise BylineError("file needs `ids` and a `change`, and to move them, a `folder`.")
    return refs, change


def _target(mailbox: Mailbox, change: Filing, call: MailCall) -> Folder | None:
    if change in _MARKS:
        return None
    if change != "move":
        return mailbox.destination(change)
    if call.given.create and not call.runtime.private:  # Its name would tell the server something.
        return mailbox.new_folder(call.given.folder)
    try:
        return mailbox.folder(call.given.folder)
    except NotFound as error:
        advice = "A private session makes none." if call.runtime.private else "`create` makes it."
        raise NotFound(f"{error} {advice}") from None


def _is_new(mailbox: Mailbox, target: Folder | None) -> bool:
    return target is not None and not target.role and target not in mailbox.folders


def _described(mailbox: Mailbox, refs: list[MessageRef]) -> tuple[FiledMessage, ...]:
    found: dict[MessageRef, Stored] = {}
    for place, first in {it[:3]: it for it in refs}.items():
        mailbox.select_for(first)
        uids = [it.uid for it in refs if it[:3] == place]
        found |= {it.ref: it for it in mailbox.beginnings(uids)}
    if missing := [it for it in refs if it not in found]:
        raise gone(missing[0])
    return tuple(
        FiledMessage(str(it.ref), it.mail.named("from"), search.subject(it), it.mail.date)
        for it in map(found.__getitem__, refs)
    )
