"""A message as a model may see it: decoded, in plain text, and without its secrets."""

import email
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.errors import MessageError
from email.message import Message
from email.parser import BytesHeaderParser
from email.utils import parsedate_to_datetime

from byline.agent.mail import decoding, html
from byline.agent.mail.decoding import Address
from byline.agent.mail.redaction import Precaution, Redactor
from byline.core.config.mail import plain_address

LONGEST_TEXT = 2**20  # Bytes of one part.
_DEEPEST = 30
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")


class RemotePart(Message):
    """A part that is known by its headers, and whose content is still on the server."""

    section = ""
    size = 0


@dataclass(frozen=True)
class Attachment:
    """Its content has not been checked for secrets: see `attachments.opened`."""

    name: str
    media_type: str
    size: int
    part: Message


@dataclass(frozen=True)
class Mail:
    """Every text here has been through `redactor`."""

    message_id: str
    references: tuple[str, ...]
    date: str
    subject: str
    people: dict[str, tuple[Address, ...]]  # By header: from, reply-to, to and cc.
    text: str
    attachments: tuple[Attachment, ...]
    redactor: Redactor
    is_redacted: bool  # Something was taken out, if only as a precaution.
    is_bulk: bool  # It is from a newsletter or a mailing list.

    @property
    def key(self) -> str:
        """The same in any folder, also for a message that has no Message-ID."""
        facts = f"{self.date} {self.named('from')} {self.subject}"
        return self.message_id or hashlib.sha256(facts.encode()).hexdigest()[:16]

    def named(self, header: str) -> str:
        return ", ".join(map(_in_words, self.people[header]))

    def in_words(self) -> str:
        lines = [f"{it.title()}: {self.named(it)}" for it in self.people if self.people[it]]
        lines += [f"Date: {self.date}", f"Subject: {self.subject}"]
        for number, it in enumerate(self.attachments, 1):
            lines.append(f"Attachment {number}: {it.name} ({it.media_type}, {it.size:,} bytes)")
        return "\n".join([*lines, "", self.text])


def parse(data: bytes) -> Message:
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    try:
        return email.message_from_bytes(data)
    except (RecursionError, ValueError, TypeError, LookupError):
        return BytesHeaderParser().parsebytes(data)


def read(message: Message) -> Mail:
    """The parts that `texts` names must have their content."""
    subject, attached = decoding.header(message, "subject"), list(_attached(message))
    shown = "\n\n".join(map(part_text, _shown(message))).strip()
    # A code may be explained only in the version that is not shown.
    others = [part_text(it) for it in texts(message) if it not in _shown(message)]
    redactor = Redactor.of(subject, shown, *others)
    clean = redactor.clean
    people = {
        name: tuple(Address(*map(clean, it)) for it in decoding.addresses(message, name))
        for name in ("from", "reply-to", "to", "cc")
    }
    attachments = tuple(
        Attachment(clean(_name(it, number)), _media_type(it), _size(it), it)
        for number, it in enumerate(attached, 1)
    )
    references = dict.fromkeys([*_ids(message, "references"), *_ids(message, "in-reply-to")])
    own = "".join(_ids(message, "message-id")[:1])
    precaution = Precaution.of(subject, shown, *others)
    safe_subject, safe_text = (precaution.clean(clean(it)) for it in (subject, shown))
    return Mail(
        own,
        tuple(references),
        _date(message),
        safe_subject,
        people,
        safe_text,
        attachments,
        redactor,
        is_redacted=bool(redactor) or (safe_subject, safe_text) != (subject, shown),
        is_bulk="list-id" in message or "list-unsubscribe" in message,
    )


def read_or_explain(message: Message) -> Mail:
    """One message that Python's parser cannot take must not spoil a search or a thread."""
    try:
        return read(message)
    except (RecursionError, ValueError, TypeError, LookupError, MessageError):
        bare = Message()
        for name, value in message.raw_items():
            if not name.lower().startswith("content-"):
                bare.set_raw(name, value)
        bare.set_payload("[This message is malformed, and its text cannot be read.]")
        return read(bare)


def texts(message: Message) -> list[Message]:
    """The parts that make up its body, in every version."""
    return [it for it in _leaves(message) if _is_text(it)]


def part_text(part: Message) -> str:
    data = decoding.payload(part)
    text = decoding.text_of(data[:LONGEST_TEXT], _parameter(part, "charset"))
    if part.get_content_type() == "text/html":
        text = html.to_text(text)
    elif _parameter(part, "format") == "flowed":
        text = decoding.unflowed(text, _parameter(part, "delsp") == "yes")
    is_cut = len(data) > LONGEST_TEXT or (isinstance(part, RemotePart) and part.size > LONGEST_TEXT)
    return f"{text}\n[The rest is too long to read.]" if is_cut else text


def _shown(part: Message, depth: int = 0) -> list[Message]:
    """Of alternatives the last, as mail programs choose: the user never sees the others."""
    if not _is_container(part):
        return [part] if _is_text(part) else []
    children = [_shown(it, depth + 1) for it in _children(part, depth)]
    if part.get_content_subtype() == "alternative":
        filled = (it for it in reversed(children) if any(decoding.payload(p).strip() for p in it))
        return next(filled, [])
    return [it for child in children for it in child]


def _attached(message: Message) -> Iterator[Message]:
    return (it for it in _leaves(message) if not _is_text(it))


def _leaves(part: Message, depth: int = 0) -> Iterator[Message]:
    if _is_container(part):
        for child in _children(part, depth):
            yield from _leaves(child, depth + 1)
    else:
        yield part


def _children(part: Message, depth: int) -> list[Message]:
    return [it for it in part.get_payload() if isinstance(it, Message) and depth < _DEEPEST]


def _is_container(part: Message) -> bool:
    return part.is_multipart() and part.get_content_maintype() == "multipart"


def _is_text(part: Message) -> bool:
    if part.get_content_maintype() == "multipart":  # Its boundary is missing or wrong.
        return True
    is_file = part.get_content_disposition() == "attachment" or decoding.file_name(part)
    return part.get_content_type() in ("text/plain", "text/html") and not is_file


def _parameter(part: Message, name: str) -> str:
    found = re.search(
        rf'(?i)\b{name}\s*=\s*"?([^";\s]+)', decoding.raw_header(part, "content-type")
    )
    return found[1].lower() if found else ""


def _media_type(part: Message) -> str:
    found = part.get_content_type()
    return found if re.fullmatch(r"[a-z]+/[a-z0-9.+-]{1,99}", found) else "application/octet-stream"


def _name(part: Message, number: int) -> str:
    name = re.split(r"[/\\]", decoding.file_name(part))[-1].lstrip(". ")[-150:]
    suffix = {"message/rfc822": ".eml", "text/calendar": ".ics"}.get(part.get_content_type(), "")
    return name or f"attachment-{number}{suffix}"


def _size(part: Message) -> int:
    if not isinstance(part, RemotePart):
        return len(decoding.payload(part))
    is_base64 = decoding.raw_header(part, "content-transfer-encoding").lower() == "base64"
    return part.size * 57 // 78 if is_base64 else part.size


def _ids(message: Message, name: str) -> list[str]:
    return [it for it in _MESSAGE_ID.findall(decoding.raw_header(message, name)) if "=?" not in it]


def _date(message: Message) -> str:
    with suppress(ValueError, OverflowError, TypeError):
        date = parsedate_to_datetime(decoding.raw_header(message, "date"))
        return f"{date:%Y-%m-%d %H:%M %z}".strip()
    return "unknown"


def _in_words(person: Address) -> str:
    address = person.address
    with suppress(ValueError):
        address = plain_address(address)
    name = person.name.replace('"', "'")
    return f'"{name}" <{address}>' if name else address
