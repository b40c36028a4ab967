"""What may be read, saved or forwarded of an attachment."""

from typing import NamedTuple

from byline.agent.context import documents, text_files
from byline.agent.mail import decoding, html, message
from byline.agent.mail.message import Attachment, Mail
from byline.agent.mail.redaction import MAYBE_CODE, Redactor
from byline.core.errors import BylineError


class Opened(NamedTuple):
    """An attachment without its secrets."""

    data: bytes | None  # None if they cannot be taken out of its format.
    text: str | None = None  # What to show, if not the data.

    def file(self) -> bytes:
        if self.data is None:
            raise BylineError(
                "That attachment may hold a one-time code or a sign-in link, which cannot be taken "
                "out of it. The user can open it in their mail program."
            )
        return self.data


def opened(mail: Mail, attachment: Attachment) -> Opened:
    """Its part must have its content."""
    data = decoding.payload(attachment.part)
    if attachment.media_type == "message/rfc822" or attachment.name.lower().endswith(".eml"):
        return _message(mail, data)
    if kind := documents.kind_of(attachment.name, data):
        try:
            extracted = documents.extract(kind, data)
        except BylineError:
            return Opened(None if mail.redactor else data)
        text = decoding.tidy(extracted.text)
        clean = _redactor(mail, text).clean(text)
        may_hold_one = clean != text or (mail.redactor and extracted.scanned_pages)
        return Opened(None, clean) if may_hold_one else Opened(data)
    if (found := _text(attachment, data)) is None:
        return Opened(None if mail.redactor else data)
    is_cut, found = len(found) > message.LONGEST_TEXT, found[: message.LONGEST_TEXT]
    is_html = attachment.media_type == "text/html" or attachment.name.endswith((".html", ".htm"))
    shown = html.to_text(found) if is_html else found
    # A calendar file breaks its lines anywhere, also within a link.
    shown = shown.replace("\n ", "") if shown.startswith("BEGIN:VCALENDAR") else shown
    redactor = _redactor(mail, *{shown, found})
    clean = redactor.clean(shown)
    is_untouched = clean == shown and redactor.clean(found) == found
    if is_cut:
        note = "[The rest is too long to read here. Save the file.]"
        return Opened(None if redactor else data, f"{clean}\n{note}")
    return Opened(data if is_untouched else clean.encode(), clean)


def _message(outer: Mail, data: bytes, depth: int = 0) -> Opened:
    """Its own attachments are shown too, as far as they are text."""
    inner = message.read(message.parse(data))
    texts, is_clean = [inner.in_words()], not (outer.redactor or inner.is_redacted)
    for it in inner.attachments:
        raw = decoding.payload(it.part)
        if it.media_type == "message/rfc822" or it.name.lower().endswith(".eml"):
            found = _message(inner, raw, depth + 1) if depth < 5 else Opened(None)
        else:
            found = opened(inner, it)
        is_clean = is_clean and found.data == raw
        texts += [f"[{it.name}]\n{found.text}"] if found.text else []
    text = outer.redactor.clean("\n\n".join(texts))
    return Opened(data if is_clean else None, text)


def _redactor(mail: Mail, *texts: str) -> Redactor:
    """The message may be what says that a number in the file is a code."""
    lead = mail.text.replace(MAYBE_CODE, "")[-200:]  # The mark is no word of the sender's.
    return mail.redactor | Redactor.of(mail.subject, *(f"{lead}\n{it}" for it in texts))


def _text(attachment: Attachment, data: bytes) -> str | None:
    if attachment.media_type.startswith("text/") and b"\0" not in data:
        return decoding.text_of(data, attachment.part.get_content_charset())
    try:
        return decoding.tidy(text_files.plain(data))
    except BylineError:
        return None
