"""From a model's arguments to the message that is approved, and from that to its bytes."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime
from typing import Literal, NamedTuple

from byline.agent.mail.deeds import AttachedFile, Outgoing
from byline.agent.mail.message import Mail
from byline.core.config.mail import MailAccount, plain_address
from byline.core.conversation.approval import Approval
from byline.core.errors import BylineError

Response = Literal["reply", "reply_all", "forward"]

LARGEST = 35 * 10**6  # Bytes of attachments. Few servers take more.
_MOST_REFERENCES = 20
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
_POLICY = policy.SMTP.clone(cte_type="7bit")
# Folding would break a long id into encoded words, by which no program finds a thread.
_UNFOLDED = _POLICY.clone(refold_source="none")


class File(NamedTuple):
    """An attachment's bytes."""

    name: str
    media_type: str
    data: bytes


class Wording(NamedTuple):
    """What the model gave."""

    to: Sequence[str]
    cc: Sequence[str]
    bcc: Sequence[str]
    subject: str
    text: str


def outgoing(
    account: MailAccount,
    wording: Wording,
    files: Sequence[File],
    original: Mail | None = None,
    response: Response = "reply",
) -> Outgoing:
    to, cc, bcc = _parsed(wording.to), _parsed(wording.cc), _parsed(wording.bcc)
    subject, text = wording.subject.strip(), re.sub("\r\n?", "\n", wording.text).rstrip()
    if _CONTROL.search(subject) or "=?" in subject:
        raise BylineError("A subject must be one line of plain text.")
    if any(_CONTROL.search(it.name) or "=?" in it.name for it in files):
        raise BylineError("An attachment's name must be one line of plain text.")
    if sum(len(it.data) for it in files) > LARGEST:
        raise BylineError(f"The attachments are over {LARGEST // 10**6} MB together.")
    parent, references = "", []
    if original:
        references = [*original.references, *filter(None, [original.message_id])]
        del references[1:-_MOST_REFERENCES]
        inherited = original.subject.replace("=?", "= ?")
    if original and response == "forward":
        subject = subject or _prefixed("Fwd", inherited)
        heading = "\n".join(_forwarded_headers(original))
        text += f"\n\n---------- Forwarded message ----------\n{heading}\n\n{original.text}"
    elif original:
        parent, subject = original.message_id, subject or _prefixed("Re", inherited)
        authors, others = _audience(account.address, original)
        to = to or authors
        cc += others + authors if response == "reply_all" else []
        quote = "\n".join(f"> {it}".rstrip() for it in original.text.split("\n"))
        text += f"\n\nOn {original.date}, {original.named('from')} wrote:\n{quote}"
    seen: set[str] = set()
    lists = _new(to, seen), _new(cc, seen), _new(bcc, seen)
    attached = tuple(
        AttachedFile(it.name, it.media_type, len(it.data), hashlib.sha256(it.data).hexdigest())
        for it in files
    )
    sender = account.address, account.full_name or ""
    return Outgoing(*sender, *lists, subject, text.strip("\n"), attached, parent, (*references,))


def message_id(approval: Approval, sender: str) -> str:
    """The same after a crash, and another for each approval."""
    digest = hashlib.sha256(f"{approval.id} {approval.digest}".encode()).hexdigest()
    return f"<{digest[:32]}@{sender.rpartition('@')[2]}>"


def encoded(mail: Outgoing, files: Sequence[File], own_id: str, now: datetime) -> bytes:
    """As recipients get it, and so without Bcc."""
    built = EmailMessage(_POLICY)
    local, _, domain = mail.sender.rpartition("@")
    built["From"] = Address(mail.sender_name, local, domain)
    for name, listed in (("To", mail.to), ("Cc", mail.cc)):
        if listed:
            built[name] = ", ".join(listed)
    built["Subject"], built["Date"] = mail.subject, format_datetime(now)
    ids = {"Message-ID": [own_id], "In-Reply-To": [mail.in_reply_to], "References": mail.references}
    for name, values in ids.items():
        if any(values):
            built.set_raw(name, "\n ".join(values))
    built.set_content(mail.text, cte="quoted-printable")
    for file in files:
        main, _, sub = file.media_type.partition("/")
        if main in ("message", "multipart"):  # These may not be in base64, which keeps the bytes.
            main, sub = "application", "octet-stream"
        built.add_attachment(file.data, main, sub, filename=file.name)
    return built.as_bytes(policy=_UNFOLDED)


def own_copy(mail: Outgoing, data: bytes) -> bytes:
    """For Sent or Drafts, where the user should see who else got it."""
    listed = ",\r\n ".join(mail.bcc)
    return f"Bcc: {listed}\r\n".encode() + data if listed else data


def _parsed(written: Sequence[str]) -> list[str]:
    """Names are left off, since a name can pose as an address."""
    found = []
    for text in written:
        bare = re.sub(r'(?:"[^"]*"|[^<>,;@"])*+<([^<>]*)>', r"\1", text[:2000])
        try:
            if _CONTROL.search(text):
                raise ValueError(text)
            found += [plain_address(it.strip()) for it in re.split("[,;]", bare) if it.strip()]
        except ValueError:
            raise BylineError(
                f"{text[:100]!r} is not an address like name@example.com, with ASCII before the @."
            ) from None
    return found


def _audience(own: str, original: Mail) -> tuple[list[str], list[str]]:
    """Whom a reply goes to, and whom else a reply to all does."""

    def usable(*headers: str) -> list[str]:
        found = []
        for person in (it for header in headers for it in original.people[header]):
            try:
                found.append(plain_address(person.address))
            except ValueError:
                continue
        return [it for it in found if it.lower() != own.lower()]

    return usable("reply-to") or usable("from") or usable("to"), usable("to", "cc")


def _forwarded_headers(original: Mail) -> list[str]:
    people = [f"{it.title()}: {original.named(it)}" for it in ("from", "to", "cc")]
    lines = [*people, f"Date: {original.date}", f"Subject: {original.subject}"]
    return [it for it in lines if not it.endswith(": ")]


def _prefixed(prefix: str, subject: str) -> str:
    return subject if subject.lower().startswith(f"{prefix.lower()}:") else f"{prefix}: {subject}"


def _new(addresses: Iterable[str], seen: set[str]) -> tuple[str, ...]:
    kept = []
    for address in addresses:
        if address.lower() not in seen:
            seen.add(address.lower())
            kept.append(address)
    return tuple(kept)
