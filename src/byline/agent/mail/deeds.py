"""What the user is asked to allow. Only a question may quote a message: a subject never does."""

from typing import Literal

from msgspec import Struct

from byline.agent.approvals import Deed
from byline.core.text import plural, quotation, visible

Filing = Literal["move", "archive", "trash", "read", "unread", "flag", "unflag"]


class AttachedFile(Struct, frozen=True):
    """A file that goes with a message."""

    name: str
    media_type: str
    size: int
    sha256: str


class Outgoing(Struct, frozen=True):
    """All of a message. Addresses are bare and in ASCII, so a look-alike domain is in punycode."""

    sender: str
    sender_name: str
    to: tuple[str, ...]
    cc: tuple[str, ...]
    bcc: tuple[str, ...]
    subject: str
    text: str
    attachments: tuple[AttachedFile, ...] = ()
    in_reply_to: str = ""
    references: tuple[str, ...] = ()

    @property
    def recipients(self) -> tuple[str, ...]:
        return (*self.to, *self.cc, *self.bcc)

    def in_words(self) -> str:
        sender = f"{self.sender_name} <{self.sender}>" if self.sender_name else self.sender
        lists = {"To": self.to, "Cc": self.cc, "Bcc": self.bcc}
        lines = [f"From: {visible(sender)}"]
        lines += [f"{name}: {', '.join(listed)}" for name, listed in lists.items() if listed]
        if any("xn--" in it.rpartition("@")[2] for it in self.recipients):
            lines.append("A domain with xn-- has letters outside ASCII, and may imitate another.")
        lines += ["Subject:", quotation(self.subject), "Text:", quotation(self.text)]
        for it in self.attachments:
            lines.append(f"Attachment of {plural(it.size, 'byte')}, SHA-256 {it.sha256}:")
            lines.append(quotation(it.name))
        return "\n".join(lines)


class SendMail(Deed, frozen=True):
    """One message, sent once."""

    kind = "send_mail"

    account: str
    message: Outgoing
    is_private: bool = False  # It is from a private session.
    is_repeat: bool = False  # One with these recipients and this subject was approved before.

    def subject(self) -> str:
        return self.account

    def question(self) -> str:
        lines = [f"Send this message from the account {self.account}?"]
        if self.is_repeat:
            lines.append("You approved one like it earlier, which may have been sent already.")
        if self.is_private:
            lines.append("This session is private, and all of this will leave it.")
        return "\n".join([*lines, self.message.in_words()])


class SaveDraft(Deed, frozen=True):
    """A message put in Drafts, from where only the user can send it."""

    kind = "draft_mail"
    may_last = True
    may_last_for_good = False

    account: str
    message: Outgoing

    def subject(self) -> str:
        return self.account

    def question(self) -> str:
        return f"Save this draft in the account {self.account}?\n{self.message.in_words()}"


class SavePrivateDraft(SaveDraft, frozen=True):
    """A draft from a private session, whose words the mail server will hold."""

    kind = "private_draft"
    may_last = False

    def question(self) -> str:
        ask = f"Give this draft from a private session to the mail server of {self.account}?"
        return f"{ask}\n{self.message.in_words()}"


class PrivateSearch(Deed, frozen=True):
    """A search from a private session, whose words the mail server will learn."""

    kind = "private_search"

    account: str
    terms: dict[str, str]

    def subject(self) -> str:
        return self.account

    def question(self) -> str:
        terms = "\n".join(f"{name}: {value}" for name, value in self.terms.items())
        ask = f"Give this search from a private session to the mail server of {self.account}?"
        return f"{ask}\n{quotation(terms)}"


class FiledMessage(Struct, frozen=True):
    """One of the messages to be filed."""

    id: str
    sender: str
    subject: str
    date: str


class FileMail(Deed, frozen=True):
    """Moving or marking messages. An answer for the session covers one sort of change."""

    kind = "file_mail"
    may_last = True
    may_last_for_good = False

    account: str
    change: Filing
    folder: str  # Where they go, if they move.
    messages: tuple[FiledMessage, ...]
    is_new_folder: bool = False

    def subject(self) -> str:
        return f"{self.account}: {self.change}" + (" to a new folder" if self.is_new_folder else "")

    def question(self) -> str:
        what = f"{plural(len(self.messages), 'message')} of the account {self.account}"
        if self.is_new_folder:
            ask = f"Move {what} to a new folder?\n{quotation(self.folder)}\nThe messages:"
        elif self.folder:
            ask = f"Move {what} to {visible(self.folder)}?"
        elif self.change in ("read", "unread"):
            ask = f"Mark {what} as {self.change}?"
        else:
            ask = f"{self.change.capitalize()} {what}?"
        listed = (f"{it.date} · {it.sender} · {it.subject}" for it in self.messages)
        return "\n".join([ask, *map(quotation, listed)])
