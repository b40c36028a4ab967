"""The zip of XML parts that a Word, Excel or PowerPoint file is, read within limits.

The usual libraries unpack whole parts, so a small file could fill the memory. Here a part is
streamed. Tags and attributes lose their namespaces, which differ between the standard's two forms.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, XMLPullParser

from byline.agent.context.documents.extraction import Deadline, ReadingLimit

_CHUNK = 2**16
_MOST_UNPACKED = 256 * 2**20  # Bytes, of all parts together.
_MOST_HELD = 16 * 2**20  # Bytes of XML whose elements are in memory at once.
_MOST_HELD_ELEMENTS = 500_000
_DEEPEST = 200
_UNPACKED_BY_CHUNK = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Link(NamedTuple):
    """A part's relationship to another part, or to an address."""

    kind: str  # Such as "worksheet" or "hyperlink".
    target: str


class Package:
    """An open Office file."""

    def __init__(self, data: bytes, deadline: Deadline) -> None:
        self._zip, self._deadline = zipfile.ZipFile(io.BytesIO(data)), deadline
        self._parts = {it.filename.replace("\\", "/").lower(): it for it in self._zip.infolist()}
        self._bytes_left = _MOST_UNPACKED

    def main_part(self) -> str | None:
        return next(iter(self.linked("", "officeDocument")), None)

    def root_name(self, part: str) -> str:
        return next((element.tag for _, element in self._events(part)), "")

    def links(self, part: str) -> dict[str, Link]:
        folder, name = posixpath.split(part)
        found = {}
        for it in self.stream(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship"):
            target = it.get("Target", "")
            if it.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, unquote(target))).lstrip("/")
            found[it.get("Id", "")] = Link(it.get("Type", "").rpartition("/")[2], target)
        return found

    def linked(self, part: str, kind: str) -> list[str]:
        return [link.target for link in self.links(part).values() if link.kind == kind]

    def stream(self, part: str, *tags: str) -> Iterator[Element]:
        """The outermost elements with these tags. A part that is missing has none."""
        parents: list[Element] = []
        wanted, held, began = None, 0, self._bytes_left
        for event, element in self._events(part):
            if event == "start":
                parents.append(element)
                if wanted is None and element.tag in tags:
                    wanted, held, began = element, 0, self._bytes_left
                held += wanted is not None
                if len(parents) > _DEEPEST or held > _MOST_HELD_ELEMENTS:
                    raise ReadingLimit
                if wanted is not None and began - self._bytes_left > _MOST_HELD:
                    raise ReadingLimit
                continue
            parents.pop()
            if element is wanted:
                wanted = None
                yield element
            if wanted is None and parents:
                del parents[-1][:]

    def _events(self, part: str) -> Iterator[tuple[str, Element]]:
        if not (info := self._parts.get(part.lower())):
            return
        if info.compress_type not in _UNPACKED_BY_CHUNK:
            raise ValueError("Office never packs a part so.")
        parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
        has_root, unparsed = False, 0
        with self._zip.open(info) as file:
            while chunk := file.read(_CHUNK):
                self._deadline.check()
                self._bytes_left, unparsed = self._bytes_left - len(chunk), unparsed + len(chunk)
                if self._bytes_left < 0 or unparsed > (_MOST_HELD if has_root else _CHUNK):
                    raise ReadingLimit
                if not has_root and b"<!DOCTYPE" in chunk.replace(b"\0", b""):
                    raise ValueError("Entities could expand without limit.")
                parser.feed(chunk)
                for event, element in parser.read_events():  # type: ignore[misc]
                    assert isinstance(element, Element)
                    has_root, unparsed = True, 0
                    if event == "start":
                        _drop_namespaces(element)
                    yield event, element
        parser.close()


def descendants(element: Element, *tags: str) -> Iterator[Element]:
    """The outermost with these tags, leaving out the copies that are kept for old readers."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag != "Fallback":
            yield from descendants(child, *tags)


def value(element: Element, path: str, default: str = "") -> str:
    """The `val` of the element at `path`."""
    found = element.find(path)
    return default if found is None else found.get("val", default)


def _drop_namespaces(element: Element) -> None:
    element.tag = element.tag.rpartition("}")[2]
    for key in [key for key in element.attrib if key[0] == "{"]:
        namespace, _, name = key.rpartition("}")
        is_link = namespace.endswith("/relationships")  # A slide has an `id` and an `r:id`.
        element.attrib[f"r:{name}" if is_link else name] = element.attrib.pop(key)
