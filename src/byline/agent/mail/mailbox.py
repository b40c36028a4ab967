"""An account's folders and messages, over IMAP. Every method blocks."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.message import Message
from functools import cached_property
from typing import Any, NamedTuple, Self

from byline.agent.mail import message, structure
from byline.agent.mail.message import Attachment, Mail, RemotePart
from byline.core.errors import BylineError, NotFound, did_you_mean

SEEN, ANSWERED, FLAGGED, DRAFT = rb"\Seen", rb"\Answered", rb"\Flagged", rb"\Draft"
LARGEST_ATTACHMENT = 50 * 10**6

_FETCHED_WHOLE = 64 * 1024
_PREVIEW_BYTES = 4096
_MOST_TEXTS = 20
_HEADERS = (
    "BODY.PEEK[HEADER.FIELDS (FROM REPLY-TO TO CC DATE SUBJECT MESSAGE-ID REFERENCES IN-REPLY-TO "
    "LIST-ID LIST-UNSUBSCRIBE CONTENT-TYPE CONTENT-TRANSFER-ENCODING CONTENT-DISPOSITION)]"
)
# Each is also a flag of RFC 6154. The names are for servers that do not set those.
_ROLES = {
    "sent": ("sent", "sent items", "sent messages", "sent mail", "gesendet", "envoyés", "enviados"),
    "drafts": ("drafts", "draft", "entwürfe", "brouillons", "borradores"),
    "archive": ("archive", "archives", "archiv"),
    "trash": ("trash", "deleted items", "deleted messages", "bin", "papierkorb", "corbeille"),
    "junk": ("junk", "spam", "junk email", "bulk"),
    "all": (),
}
_ID = re.compile(r"([a-z0-9._-]{1,64})/([0-9a-f]{8})-([0-9a-f]{1,16})-([1-9][0-9]{0,9})")


class MessageRef(NamedTuple):
    """A message's id. It holds the UIDVALIDITY, so it can never come to mean another message."""

    account: str
    folder: str  # A digest of its name.
    validity: int
    uid: int

    def __str__(self) -> str:
        return f"{self.account}/{self.folder}-{self.validity:x}-{self.uid}"

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _ID.fullmatch(text.strip("[] ").removeprefix("id="))):
            raise BylineError(f"{text[:80]!r} is not a message's id. A search gives them.")
        return cls(found[1], found[2], int(found[3], 16), int(found[4]))


class Folder(NamedTuple):
    """A folder, and what it is for."""

    name: str
    role: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.name.encode(errors="replace")).hexdigest()[:8]


class Stored(NamedTuple):
    """A message where it lies."""

    ref: MessageRef
    mail: Mail
    flags: tuple[bytes, ...]
    arrived: datetime
    is_whole: bool  # Otherwise its text is only the beginning.


class Mailbox:
    """Reading never marks a message as read."""

    def __init__(self, client: Any, account: str) -> None:
        self._client, self._account = client, account
        self._selected: tuple[Folder, bool] | None = None
        self._validity = 0

    @cached_property
    def folders(self) -> list[Folder]:
        listed = [
            ({flag.lower() for flag in flags}, (separator or b"/").decode(), name)
            for flags, separator, name in self._client.list_folders()
        ]
        listed = [it for it in listed if not it[0] & {rb"\noselect", rb"\nonexistent"}]
        roles = {name: "inbox" for *_, name in listed if name.upper() == "INBOX"}
        for role, usual in _ROLES.items():
            flagged = [name for flags, _, name in listed if f"\\{role}".encode() in flags]
            named = [n for _, sep, n in listed if n.lower().removeprefix(f"inbox{sep}") in usual]
            for name in (flagged or named)[:1]:
                roles.setdefault(name, role)
        return [Folder(name, roles.get(name, "")) for *_, name in listed]

    def with_role(self, role: str) -> Folder | None:
        found = next((it for it in self.folders if it.role == role), None)
        return found or (self.with_role("all") if role == "archive" else None)  # As at Gmail.

    def folder(self, wanted: str) -> Folder:
        """By its name or its role. A name that the server has not listed is never sent to it."""
        exact = [it for it in self.folders if it.name == wanted]
        alike = [it for it in self.folders if it.name.casefold() == wanted.casefold()]
        if found := next(iter(exact), self.with_role(wanted.lower()) or next(iter(alike), None)):
            return found
        names = [it.name for it in self.folders]
        raise NotFound(f"There is no folder {wanted[:80]!r}.{did_you_mean(wanted, names)}")

    def new_folder(self, name: str) -> Folder:
        """One that `move` makes, unless it is there already."""
        with suppress(NotFound):
            return self.folder(name)
        if not name.isprintable() or len(name) > 200 or re.search(r"[*%]|^[\s#~]", name):
            raise BylineError("A new folder needs a plain name, of up to 200 characters.")
        if name.lower() in _ROLES:
            return self.destination(name.lower())
        return Folder(self._prefix + name.removeprefix(self._prefix), "")

    def destination(self, role: str) -> Folder:
        """One that `append` and `move` make, if the account has none for this yet."""
        return self.with_role(role) or Folder(self._prefix + role.title(), role)

    def counts(self, folder: Folder) -> tuple[int, int]:
        """All its messages, and the unread ones."""
        status = self._client.folder_status(folder.name, ["MESSAGES", "UNSEEN"])
        return status[b"MESSAGES"], status[b"UNSEEN"]

    def select(self, folder: Folder, writes: bool = False) -> None:
        if self._selected != (folder, writes):
            status = self._client.select_folder(folder.name, readonly=not writes)
            self._selected, self._validity = (folder, writes), status[b"UIDVALIDITY"]

    def select_for(self, ref: MessageRef, writes: bool = False) -> Folder:
        if folder := next((it for it in self.folders if it.digest == ref.folder), None):
            self.select(folder, writes)
        if not folder or ref.validity != self._validity:
            raise BylineError(f"The id {ref} is out of date, as its folder changed. Search again.")
        return folder

    def find(self, criteria: Sequence[bytes]) -> list[int]:
        """In the selected folder, the newest first. Text among the criteria must be `quoted`."""
        # imapclient's own `search` leaves brackets and stars unquoted.
        command = self._client._raw_command_untagged
        if self._client.has_capability("SORT"):
            order = command(b"SORT", [b"(ARRIVAL)", b"UTF-8", *criteria], unpack=True)
            return [int(it) for it in reversed((order or b"").split())]
        charset = [] if b"".join(criteria).isascii() else [b"CHARSET", b"UTF-8"]
        lines = command(b"SEARCH", [*charset, *criteria])
        return sorted((int(it) for line in lines for it in (line or b"").split()), reverse=True)

    def beginnings(self, uids: Sequence[int]) -> list[Stored]:
        """Headers and the first of the text, of those that are still in the selected folder."""
        wanted = ["FLAGS", "INTERNALDATE", _HEADERS, f"BODY.PEEK[TEXT]<0.{_PREVIEW_BYTES}>"]
        fetched, found = self._client.fetch(uids, wanted), []
        for uid in filter(fetched.__contains__, uids):
            head, text = (_item(fetched[uid], it) for it in (b"BODY[HEADER", b"BODY[TEXT"))
            parsed = message.parse(head.rstrip() + b"\r\n\r\n" + text)
            found.append(self._stored(uid, fetched[uid], parsed, len(text) < _PREVIEW_BYTES))
        return found

    def read(self, ref: MessageRef) -> Stored:
        """All its text. The attachments of a large message stay on the server."""
        self.select_for(ref)
        facts = self._fetch(ref, "FLAGS", "INTERNALDATE", "RFC822.SIZE")
        if facts[b"RFC822.SIZE"] <= _FETCHED_WHOLE:
            parsed = message.parse(_item(self._fetch(ref, "BODY.PEEK[]"), b"BODY["))
        else:
            parsed = self._without_attachments(ref)
        return self._stored(ref.uid, facts, parsed, True)

    def load(self, ref: MessageRef, attachment: Attachment) -> None:
        if attachment.size > LARGEST_ATTACHMENT:
            raise BylineError(f"That attachment is over {LARGEST_ATTACHMENT // 10**6} MB.")
        self.select_for(ref)
        self._load(ref, attachment.part, 4 * LARGEST_ATTACHMENT)

    def append(self, folder: Folder, data: bytes, *flags: bytes) -> None:
        self._make(folder)
        self._client.append(folder.name, data, flags)

    def mark(self, refs: Sequence[MessageRef], flag: bytes, is_set: bool) -> None:
        change = self._client.add_flags if is_set else self._client.remove_flags
        for ref in refs:
            self.select_for(ref, writes=True)
            change([ref.uid], [flag], silent=True)

    def move(self, ref: MessageRef, target: Folder) -> None:
        self._make(target)
        if self.select_for(ref, writes=True) == target:
            return
        if self._client.has_capability("MOVE"):
            self._client.move([ref.uid], target.name)
            return
        self._client.copy([ref.uid], target.name)
        self._client.delete_messages([ref.uid], silent=True)
        # A plain EXPUNGE would also destroy whatever another program has marked as deleted.
        if self._client.has_capability("UIDPLUS"):
            self._client.uid_expunge([ref.uid])

    def has(self, folder: Folder, message_id: str) -> bool:
        if folder not in self.folders:
            return False
        self._selected = None  # Some servers show new messages only to a new selection.
        self.select(folder)
        return bool(self.find([b"HEADER", b"Message-ID", quoted(message_id)]))

    @cached_property
    def _prefix(self) -> str:
        spaces = (
            self._client.namespace().personal if self._client.has_capability("NAMESPACE") else ()
        )
        return str(spaces[0][0]) if spaces else ""

    def _make(self, folder: Folder) -> None:
        if folder not in self.folders:
            self._client.create_folder(folder.name)
            self._client.subscribe_folder(folder.name)
            self.folders.append(folder)

    def _without_attachments(self, ref: MessageRef) -> Message:
        found = self._fetch(ref, _HEADERS, "BODYSTRUCTURE")
        headers = message.parse(_item(found, b"BODY[HEADER"))
        parsed = structure.outline(headers, found[b"BODYSTRUCTURE"])
        if not any(it.size for it in parsed.walk() if isinstance(it, RemotePart)):
            # The server found no boundary, and so reports one empty part.
            beginning = self._fetch(ref, f"BODY.PEEK[]<0.{message.LONGEST_TEXT}>")
            return message.parse(_item(beginning, b"BODY["))
        for part in message.texts(parsed)[:_MOST_TEXTS]:
            self._load(ref, part, message.LONGEST_TEXT)
        return parsed

    def _load(self, ref: MessageRef, part: Message, most: int) -> None:
        if isinstance(part, RemotePart):
            data = _item(self._fetch(ref, f"BODY.PEEK[{part.section}]<0.{most}>"), b"BODY[")
            part.set_payload(data.decode("ascii", "surrogateescape"))

    def _fetch(self, ref: MessageRef, *items: str) -> dict[bytes, Any]:
        found: dict[bytes, Any] | None = self._client.fetch([ref.uid], items).get(ref.uid)
        if not found:
            raise gone(ref)
        return found

    def _stored(self, uid: int, facts: dict[bytes, Any], parsed: Message, whole: bool) -> Stored:
        assert self._selected
        ref = MessageRef(self._account, self._selected[0].digest, self._validity, uid)
        arrived = facts.get(b"INTERNALDATE") or datetime.fromtimestamp(0, UTC)
        return Stored(ref, message.read_or_explain(parsed), facts[b"FLAGS"], arrived, whole)


def gone(ref: MessageRef) -> BylineError:
    return BylineError(f"The message {ref} has been moved or deleted. Search again.")


def quoted(text: str) -> bytes:
    """imapclient sends what is not ASCII as a literal, which needs no quotes."""
    data = re.sub(r"[\x00-\x1f\x7f]", " ", text).encode(errors="replace")
    return b'"%s"' % re.sub(rb'(["\\])', rb"\\\1", data) if data.isascii() else data


def _item(fetched: dict[bytes, Any], prefix: bytes) -> bytes:
    """Servers differ in how they spell a section's name back."""
    found = next((value for key, value in fetched.items() if key.startswith(prefix)), None)
    return found if isinstance(found, bytes) else b""
