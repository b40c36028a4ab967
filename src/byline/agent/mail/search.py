"""Searching on the server, and finding a message's thread.

The server matches any part of a message, so its hits would give away a code digit by digit. A
hit therefore counts only if the words are also in what a model may see, and no total is given.
"""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import NamedTuple

from imapclient.datetime_util import format_criteria_date

from byline.agent.mail import redaction
from byline.agent.mail.mailbox import Mailbox, MessageRef, Stored, gone, quoted

PAGE = 20
_MOST_MISSES = 100
_LONGEST_THREAD = 30
_PREVIEW = 160
_CONTEXT = 500  # Characters of a text, within which it would explain a code in the subject.


class Query(NamedTuple):
    """Everything given must match."""

    words: str = ""
    sender: str = ""
    to: str = ""
    subject: str = ""
    since: date | None = None
    before: date | None = None
    unread: bool = False
    unanswered: bool = False
    flagged: bool = False

    def terms(self) -> list[tuple[bytes, str]]:
        """Each word, or phrase in quotes, with the key that looks for it."""
        texts = {
            b"TEXT": self.words,
            b"FROM": self.sender,
            b"TO": self.to,
            b"SUBJECT": self.subject,
        }
        return [
            (key, phrase or word)
            for key, text in texts.items()
            for phrase, word in re.findall(r'"([^"]+)"|<?([^\s<>]+)>?', text)
        ]

    def criteria(self) -> list[list[bytes]]:
        flags = {b"UNSEEN": self.unread, b"UNANSWERED": self.unanswered, b"FLAGGED": self.flagged}
        dates = {b"SINCE": self.since, b"BEFORE": self.before}
        return [
            [b"UNDELETED"],
            *([key] for key, is_wanted in flags.items() if is_wanted),
            *([key, format_criteria_date(day)] for key, day in dates.items() if day),
            *([key, quoted(term)] for key, term in self.terms()),
        ]


class Page(NamedTuple):
    """Some of what a search found."""

    found: list[Stored]
    last: MessageRef | None  # Where to go on from, if there may be more.


def search(mailbox: Mailbox, folder: str, query: Query, after: MessageRef | None) -> Page:
    found: list[Stored] = []
    misses = 0
    for stored in _candidates(mailbox, folder, query, after):
        if not _matches(query, stored) and query.words and not stored.is_whole:
            stored = mailbox.read(stored.ref)
        if _matches(query, stored):
            found.append(stored)
        elif not (stored.mail.is_redacted or stored.mail.attachments):
            misses += 1  # Counting one that may hold a secret would show that it had matched.
        if len(found) == PAGE or misses == _MOST_MISSES:
            return Page(found, stored.ref)
    return Page(found, None)


def preview(stored: Stored) -> str:
    text = re.sub(r"<?\bhttps?://\S+", "", _safe_text(stored))
    line = " ".join(text[: 10 * _PREVIEW].split())
    return line if len(line) <= _PREVIEW else f"{line[:_PREVIEW]}…"


def subject(stored: Stored) -> str:
    """If little of the text was fetched, a bare number in the subject may yet be a code."""
    is_unsure = not stored.is_whole and len(stored.mail.text) < _CONTEXT
    return redaction.preview(stored.mail.subject) if is_unsure else stored.mail.subject


def thread(mailbox: Mailbox, ref: MessageRef) -> tuple[list[Stored], int]:
    """The latest of its messages, the oldest first, and how many were left out."""
    first = mailbox.read(ref)
    known = [*first.mail.references[:1], *first.mail.references[-10:], first.mail.message_id]
    headers = (b"Message-ID", b"References", b"In-Reply-To")
    keys = [[b"HEADER", name, quoted(it)] for it in dict.fromkeys(known) if it for name in headers]
    if not keys:
        return [first], 0
    criteria = [b"UNDELETED", *(it for key in keys[:-1] for it in (b"OR", *key)), *keys[-1]]
    members = {first.mail.key: first}
    usual = map(mailbox.with_role, ("inbox", "sent", "archive"))
    for folder in dict.fromkeys(filter(None, [mailbox.select_for(ref), *usual])):
        mailbox.select(folder)
        for it in mailbox.beginnings(mailbox.find(criteria)[: 10 * _LONGEST_THREAD]):
            members.setdefault(it.mail.key, it)
    ordered = sorted(members.values(), key=lambda it: (it.arrived, len(it.mail.references)))
    kept = [it for it in ordered if it is first or it in ordered[-_LONGEST_THREAD:]]
    return [it if it.is_whole else mailbox.read(it.ref) for it in kept], len(ordered) - len(kept)


def _candidates(
    mailbox: Mailbox, folder: str, query: Query, after: MessageRef | None
) -> Iterator[Stored]:
    if after:
        mailbox.select_for(after)
    else:
        mailbox.select(mailbox.folder(folder))
    # The message to go on from is always found, so nothing shows whether it matches.
    either = [b"OR", b"UID", b"%d" % after.uid] if after else []
    uids = mailbox.find([it for key in query.criteria() for it in (*either, *key)])
    if after and after.uid not in uids:
        raise gone(after)
    rest = iter(uids[uids.index(after.uid) + 1 :] if after else uids)
    while batch := list(islice(rest, PAGE)):
        yield from mailbox.beginnings(batch)


def _safe_text(stored: Stored) -> str:
    text = stored.mail.text
    if stored.is_whole:
        return text
    # Its last word may be half of a code or a link.
    text = re.sub(r"(?<!\S)\S*\Z", "", text) if re.search(r"\s", text) else text[:-20]
    return redaction.preview(text)


def _matches(query: Query, stored: Stored) -> bool:
    mail = stored.mail
    shown = {b"FROM": mail.named("from"), b"TO": mail.named("to"), b"SUBJECT": subject(stored)}
    names = (it.name for it in mail.attachments)
    shown[b"TEXT"] = "\n".join([*shown.values(), mail.named("cc"), *names, _safe_text(stored)])
    return all(
        _folded(term) in _folded(redaction.without_marks(shown[key])) for key, term in query.terms()
    )


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", " ".join(text.casefold().split()))
    return re.sub("[\u0300-\u036f]", "", letters)
