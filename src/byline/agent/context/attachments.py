"""Turning a file that the user attached into parts of a message."""

import base64
from pathlib import PurePath

from byline.agent.context import images, text_files
from byline.agent.context.pdfs import is_pdf, is_sendable, pdf_text
from byline.core.conversation import Content, Document, Text
from byline.core.errors import BylineError

__all__ = ["attach", "is_pdf", "pdf_text"]


def attach(name: str, data: bytes, *, budget: int) -> tuple[Content, ...]:
    name = name.encode(errors="replace").decode()
    try:
        if images.is_image(data):
            return Text(f"[Attached image: {name}]\n"), images.sendable(data)
        text = pdf_text(data, enough=budget) if is_pdf(data) else _text(data)
    except BylineError as error:
        raise BylineError(f"{name} cannot be attached. {error}") from None
    body = text_files.clipped(text.rstrip("\n"), budget) or "[The file is empty.]"
    if is_pdf(data) and is_sendable(data):
        encoded, short = base64.b64encode(data).decode(), PurePath(name).name
        document = Document("application/pdf", encoded, name=short, wording=body)
        return Text(f"[Attached PDF: {name}]\n"), document
    return (Text(f"[Attached file: {name}]\n{body}\n[End of {name}]\n"),)


def _text(data: bytes) -> str:
    try:
        return text_files.plain(data)
    except BylineError:
        raise BylineError("It is not text, a PDF, or a PNG, JPEG, GIF or WebP image.") from None
