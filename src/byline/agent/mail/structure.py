"""IMAP's BODYSTRUCTURE as a tree of parts with no content, so that only some need be fetched."""

from collections.abc import Sequence
from email.message import Message
from itertools import takewhile
from typing import Any

from byline.agent.mail.message import RemotePart


def outline(headers: Message, structure: Sequence[Any]) -> Message:
    root = _part(structure, "")
    for name, value in headers.raw_items():
        if not name.lower().startswith("content-"):
            root.set_raw(name, value)
    return root


def _part(fields: Sequence[Any], section: str) -> Message:
    if isinstance(fields[0], list):  # As imapclient gives all but those within a message.
        fields = [*fields[0], *fields[1:]]
    if children := list(takewhile(lambda it: isinstance(it, tuple), fields)):
        container = Message()
        container["Content-Type"] = f"multipart/{_text(fields[len(children)])}"
        for number, child in enumerate(children, 1):
            container.attach(_part(child, f"{section}.{number}".lstrip(".")))
        return container
    part = RemotePart()
    part.section, part.size = section or "1", int(fields[6] or 0)
    media_type = f"{_text(fields[0])}/{_text(fields[1])}".lower()
    part["Content-Type"] = media_type + _parameters(fields[2])
    part["Content-Transfer-Encoding"] = _text(fields[5])
    position = 11 if media_type == "message/rfc822" else 9 if media_type[:5] == "text/" else 8
    if len(fields) > position and isinstance(disposition := fields[position], tuple):
        part["Content-Disposition"] = _text(disposition[0]) + _parameters(disposition[1])
    return part


def _parameters(flat: Sequence[Any] | None) -> str:
    texts = [_text(it).replace("\\", "\\\\").replace('"', '\\"') for it in flat or ()]
    return "".join(f'; {n}="{value}"' for n, value in zip(texts[::2], texts[1::2], strict=False))


def _text(field: object) -> str:
    return (
        field.decode("ascii", "surrogateescape") if isinstance(field, bytes) else str(field or "")
    )
