"""Reading a PDF, which may be damaged or hostile. pypdf then raises errors of any type."""

import io
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from byline.agent.context.documents.extraction import DAMAGED, Deadline, Line, note, words
from byline.core.errors import BylineError

if TYPE_CHECKING:
    from pypdf import PageObject, PdfReader

# Providers' limits hold for a whole request, so the size leaves room for the conversation.
_MOST_BYTES = 10_000_000
_MOST_PAGES = 100
_LONGEST_STAMP = 40  # Characters. A scanner's app may put its name on each page.
_PAINTING = {b"Do", b"INLINE IMAGE", b"S", b"s", b"f", b"f*", b"B", b"B*", b"sh", b"Tj", b"TJ"}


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


def page_count(data: bytes) -> int:
    return len(_unlocked(data).pages)


def lines(data: bytes, deadline: Deadline, pages: Sequence[int] | None = None) -> Iterator[Line]:
    """Each page under a heading. They are numbered from 1."""
    reader, is_damaged = _unlocked(data), True
    total = len(reader.pages)
    for number in pages or range(1, total + 1):
        heading = f"Page {number} of {total}"
        try:
            page = reader.pages[number - 1]
            text = page.extract_text(visitor_operand_before=deadline.check).strip()
            is_scan = _is_scan(page, text)
        except Exception:
            deadline.check()
            yield note(f"{heading} could not be read.")
            continue
        is_damaged = False
        if is_scan:
            yield note(f"{heading} is a scan or a drawing.")._replace(scanned_page=number)
        else:
            yield note(heading if text else f"{heading} is blank.")
        if text:
            yield words(text)
    if is_damaged:
        raise BylineError(DAMAGED)


def _is_scan(page: "PageObject", text: str) -> bool:
    if len(text) > _LONGEST_STAMP:
        return False
    if text:
        return "/XObject" in page.get("/Resources", {}) and bool(page.images)
    contents = page.get_contents()
    return contents is not None and any(it in _PAINTING for _, it in contents.operations)


def _unlocked(data: bytes) -> "PdfReader":
    try:
        reader = _open(data, strict=False)
        # Many are encrypted only to forbid printing, with an empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise BylineError("The PDF needs a password. Save a copy without one.")
        if reader.pages:
            return reader
    except BylineError:
        raise
    except Exception:
        pass
    raise BylineError(DAMAGED)


def _open(data: bytes, *, strict: bool) -> "PdfReader":
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It logs each flaw that it repairs.
    return PdfReader(io.BytesIO(data), strict=strict)
