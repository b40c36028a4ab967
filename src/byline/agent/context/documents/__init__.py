"""The text of Word, Excel and PowerPoint files, notebooks and PDFs."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import Literal

from byline.agent.context.documents import notebooks, pdfs
from byline.agent.context.documents.extraction import Deadline, Extraction, Line, collect
from byline.core.errors import BylineError

__all__ = ["OFFICE_SUFFIXES", "SUFFIXES", "Extraction", "Kind", "extract", "kind_of"]

Kind = Literal["pdf", "office", "notebook"]

OFFICE_SUFFIXES = (".docx", ".docm", ".dotx", ".xlsx", ".xlsm", ".xltx", ".pptx", ".pptm", ".ppsx")
SUFFIXES = (*OFFICE_SUFFIXES, ".pdf", ".ipynb")

_ENOUGH = 4 * 2**20  # Characters.
_SECONDS = 30
_MOST_CACHED = 16 * 2**20  # Characters.
_OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

# Each page of a document and each search would parse it again. The key is a hash of its bytes, so
# only a caller that has read the file gets its text.
_cache: OrderedDict[bytes, Extraction] = OrderedDict()
_cache_lock = threading.Lock()


def kind_of(name: str, data: bytes) -> Kind | None:
    if pdfs.is_pdf(data):
        return "pdf"
    is_zip = data.startswith(b"PK\3\4")
    if data.startswith(_OLD_OFFICE) or (is_zip and name.lower().endswith(OFFICE_SUFFIXES)):
        return "office"
    if is_zip and b"[Content_Types].xml" in data:  # An upload or a download may have any name.
        return "office"
    return "notebook" if name.lower().endswith(".ipynb") and notebooks.is_notebook(data) else None


def extract(
    kind: Kind, data: bytes, *, enough: int = _ENOUGH, seconds: float = _SECONDS
) -> Extraction:
    """It stops, and says so, after `enough` characters or so many `seconds`."""
    key, deadline = hashlib.sha256(data).digest() + str(enough).encode(), Deadline(seconds)
    with _cache_lock:
        if key in _cache:
            _cache.move_to_end(key)
            return _cache[key]
    found = collect(_lines(kind, data, deadline), enough, deadline)
    if seconds >= _SECONDS or not deadline.has_passed:
        with _cache_lock:
            _cache[key] = found
            while sum(len(it.text) for it in _cache.values()) > _MOST_CACHED:
                _cache.popitem(last=False)
    return found


def _lines(kind: Kind, data: bytes, deadline: Deadline) -> Iterator[Line]:
    if kind == "pdf":
        yield from pdfs.lines(data, deadline)
    elif kind == "notebook":
        yield from notebooks.lines(data)
    elif data.startswith(_OLD_OFFICE):
        raise BylineError(
            "This is an old Office file (.doc, .xls or .ppt), or one with a password. It can be "
            "read if it is saved as .docx, .xlsx or .pptx, without a password."
        )
    else:
        yield from _office_lines(data, deadline)


def _office_lines(data: bytes, deadline: Deadline) -> Iterator[Line]:
    from byline.agent.context.documents import docx, pptx, xlsx
    from byline.agent.context.documents.ooxml import Package

    package = Package(data, deadline)
    main = package.main_part()
    if main and main.endswith(".bin"):
        raise BylineError("This is a binary workbook (.xlsb). It can be read if saved as .xlsx.")
    readers = {"document": docx.lines, "workbook": xlsx.lines, "presentation": pptx.lines}
    if not main or not (reader := readers.get(package.root_name(main))):
        raise BylineError("This is no Word, Excel or PowerPoint file. Use bash to look into it.")
    return reader(package, main)
