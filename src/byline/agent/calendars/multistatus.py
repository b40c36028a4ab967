"""Reading WebDAV's replies."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

DAV, CALDAV = "{DAV:}", "{urn:ietf:params:xml:ns:caldav}"

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Response:
    """One resource, with the properties that the server has for it."""

    href: str
    properties: dict[str, Element]

    def text(self, name: str) -> str:
        found = self.properties.get(name)
        return "" if found is None else (found.text or "").strip()

    def within(self, name: str, tag: str) -> list[Element]:
        found = self.properties.get(name)
        return [] if found is None else list(found.iter(tag))

    def hrefs(self, name: str) -> list[str]:
        return [it.text.strip() for it in self.within(name, f"{DAV}href") if it.text]


class _WithoutEntities(TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ParseError("Entities could grow without bound.")


def read(body: bytes) -> list[Response] | None:
    """None if it is not a multistatus."""
    # Servers pass on control characters from an event, which would cost all the others.
    text = _NOT_XML.sub("", body.decode(errors="replace")).lstrip()
    parser = XMLParser(target=_WithoutEntities())
    try:
        for start in range(0, len(text), 2**16):  # So that a refusal ends the parsing.
            parser.feed(text[start : start + 2**16])
        root = parser.close()
    except ParseError:
        return None
    if root.tag != f"{DAV}multistatus":
        return None
    return [
        Response(
            response.findtext(f"{DAV}href", "").strip(),
            {
                found.tag: found
                for group in response.iterfind(f"{DAV}propstat")
                if " 200" in group.findtext(f"{DAV}status", " 200")
                for found in group.iterfind(f"{DAV}prop/*")
            },
        )
        for response in root.iterfind(f"{DAV}response")
    ]
