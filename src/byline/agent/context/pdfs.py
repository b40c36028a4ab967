"""Reading a PDF, which may be damaged or hostile. pypdf then raises errors of any type."""

import io
import logging
import time
from typing import TYPE_CHECKING

from byline.core.errors import BylineError

if TYPE_CHECKING:
    from pypdf import PdfReader

# Providers' limits hold for a whole request, so the size leaves room for the conversation.
_MOST_BYTES = 10_000_000
_MOST_PAGES = 100
_DAMAGED = "The PDF is damaged, or too complex to read."


def is_pdf(data: bytes) -> bool:
    return data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-")


def is_sendable(data: bytes) -> bool:
    """Whether a provider would take it. One that is rejected would spoil every later call."""
    if len(data) > _MOST_BYTES:
        return False
    try:
        reader = _open(data, strict=True)
        if reader.is_encrypted or not 0 < len(reader.pages) <= _MOST_PAGES:
            return False
        for page in reader.pages:
            page.get_contents()
    except Exception:
        return False
    return True


def pdf_text(data: bytes, *, enough: int = 8 * 2**20, seconds: float = 30) -> str:
    """The text, with each page marked. It stops at the page that makes `enough` characters."""
    deadline = time.monotonic() + seconds

    def check_time(*_: object) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    try:
        reader = _open(data, strict=False)
        # Many are encrypted only to forbid printing, with an empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise BylineError("The PDF needs a password. Save a copy without one.")
        total = len(reader.pages)
    except BylineError:
        raise
    except Exception:
        raise BylineError(_DAMAGED) from None
    texts: list[str | None] = []
    while len(texts) < total and enough > 0 and time.monotonic() <= deadline:
        try:
            text = reader.pages[len(texts)].extract_text(visitor_operand_before=check_time)
        except Exception:
            texts.append(None)
        else:
            # A font can map a glyph to a NUL or to half a surrogate pair.
            texts.append(text.replace("\0", "").encode(errors="replace").decode().strip())
            enough -= len(text)
    return _with_page_headings(texts, total)


def _with_page_headings(texts: list[str | None], total: int) -> str:
    if not any(texts):
        if None in texts or not 0 < len(texts) == total:
            raise BylineError(_DAMAGED)
        return "[The PDF has no text. It is probably a scan, which Byline cannot read.]"
    pages = []
    for number, text in enumerate(texts, 1):
        if text is None:
            text = "[This page could not be read.]"
        pages.append(f"[Page {number} of {total}]\n{text or '[No text.]'}")
    if len(texts) < total:
        pages.append(f"[The pages from {len(texts) + 1} on were not read: the PDF is too long.]")
    return "\n\n".join(pages)


def _open(data: bytes, *, strict: bool) -> "PdfReader":
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It logs each flaw that it repairs.
    return PdfReader(io.BytesIO(data), strict=strict)
