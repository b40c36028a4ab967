"""What `read` shows of a file's bytes, whatever its format."""

import re
from typing import NamedTuple

from byline.agent.context import documents, images, text_files
from byline.agent.context.documents import pdf_pages, pdfs
from byline.agent.context.documents.extraction import Deadline, collect
from byline.core.conversation import Image
from byline.core.errors import BylineError

_MOST_PICTURES = 5
_PAGE_HEADING = re.compile(r"(?m)^\[Page (\d+) of \d+\b.*\]$")


class FilePart(NamedTuple):
    """The part of a file that is wanted."""

    offset: int = 1
    limit: int = 2000
    pages: str = ""
    as_pictures: bool = False


class FileView(NamedTuple):
    """A part of a file, for a model."""

    text: str
    images: tuple[Image, ...] = ()
    quotes: bool = True  # False if all that it holds of the file is in its images.


def view(name: str, data: bytes, wanted: FilePart, budget: int) -> FileView:
    if images.is_image(data):
        return FileView(f"{name} is an image.", (images.sendable(data),), quotes=False)
    kind = documents.kind_of(name, data)
    if kind == "pdf":
        return _pdf(data, wanted, budget)
    if wanted.pages.strip() not in ("", "1"):
        raise BylineError("Only a PDF has `pages`. Use offset and limit, or search.")
    if kind:
        data = documents.extract(kind, data).text.encode()
    return FileView(text_files.page(data, wanted.offset, wanted.limit, budget))


def _pdf(data: bytes, wanted: FilePart, budget: int) -> FileView:
    if wanted.pages:
        pages, deadline = pdf_pages.parse(wanted.pages, pdfs.page_count(data)), Deadline(30)
        found = collect(pdfs.lines(data, deadline, pages), 100 * budget, deadline)
    else:
        found = documents.extract("pdf", data)
    text = text_files.page(found.text.encode(), wanted.offset, wanted.limit, budget)
    begun = [int(number) for number in _PAGE_HEADING.findall(text)]
    drawn = [it for it in begun if wanted.as_pictures or it in found.scanned_pages]
    if not drawn:
        return FileView(text)
    pictures, note = pdf_pages.pictures(data, drawn, _MOST_PICTURES)
    if len(drawn) > _MOST_PICTURES:
        note += f'\n[Read on with pages "{drawn[_MOST_PICTURES]}-".]'
    return FileView(f"{text}\n{note}", pictures, quotes=bool(found.own))
