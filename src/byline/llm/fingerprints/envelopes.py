"""The unencrypted framing of signatures. Nothing is decrypted or verified.

A header also holds the account's id. It is never taken out, so nothing can print it.
"""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

_HEAD = 512  # Characters. Every known header ends well before this.
_SHORTEST_PAYLOAD = 24
_DEEPEST = 4
_STANDARD = bytes.maketrans(b"-_", b"+/")
_TAG = re.compile(r"[A-Za-z][\w.-]{2,39}", re.ASCII)
_TAGGED = re.compile(r"([A-Za-z][\w.-]{2,39}?)(?:[:|#;,. ]+|[_/-](?=gAAAAA))(?=.{16})", re.ASCII)
_MODEL = re.compile(rb"(?![0-9a-fA-F-]{32})[A-Za-z][\w.:@/-]{1,79}")
_TAG_KEY = re.compile(r"type|kind|tag|format|scheme|provider|version|^[tv]$", re.IGNORECASE)
_TEXT_KEY = re.compile(r"summary|text|^content$", re.IGNORECASE)

Fields = dict[int, int | bytes]


class Envelope(Struct, frozen=True):
    """What can be read of a signature without decrypting it."""

    tag: str = ""
    start: str = ""  # Of the payload.
    framing: str = ""
    model: str = ""


def unwrap(signature: Any, depth: int = 0) -> Iterator[Envelope]:
    """Agents and relays wrap a provider's payload in tags, JSON and more base64."""
    if depth > _DEEPEST:
        return
    if isinstance(signature, str):
        yield from _unwrap_text(signature, depth)
    elif isinstance(signature, list):
        for item in signature:
            yield from unwrap(item, depth + 1)
    elif isinstance(signature, dict):
        for key, value in signature.items():
            if _TAG_KEY.search(key) and isinstance(value, str) and _TAG.fullmatch(value):
                yield Envelope(tag=value)
            elif not _TEXT_KEY.search(key):
                yield from unwrap(value, depth + 1)


def _unwrap_text(text: str, depth: int) -> Iterator[Envelope]:
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from unwrap(msgspec.json.decode(text), depth + 1)
    elif text.startswith("gAAAAA"):
        yield Envelope(start=text[:64])
    elif tagged := _TAGGED.match(text):
        yield Envelope(tag=tagged[1])
        yield from unwrap(text[tagged.end() :], depth + 1)
    elif len(text) >= _SHORTEST_PAYLOAD:
        head = from_base64(text[:_HEAD])
        if head and head.isascii() and (inner := from_base64(text).decode("latin-1")).isprintable():
            yield from unwrap(inner, depth + 1)
        else:
            yield Envelope("", text[:64], *_framing(head, len(text) * 3 // 4))
    elif _TAG.fullmatch(text):
        yield Envelope(tag=text)


def from_base64(text: str) -> bytes:
    try:
        return binascii.a2b_base64(text.encode("ascii").translate(_STANDARD) + b"==")
    except ValueError:
        return b""


def _framing(head: bytes, size: int) -> tuple[str, str]:
    """How it is framed, and the model that it names."""
    if head[:1] == b"\x01":
        return f"bare key={head[1:5].hex()}", ""
    outer = _fields(head, size)
    inner = _fields(outer.get(2), size, until=1) if 2 in outer else outer
    blob = inner.get(1)
    if not isinstance(blob, bytes):
        return "", ""
    if blob[:1] == b"\x01":
        return f"gemini key={blob[1:5].hex()}", ""
    header = _fields(blob, size)
    if inner is outer or not isinstance(header.get(1), int):
        return "", ""
    channel, model = header.get(2, 0), header.get(6)
    if isinstance(channel, bytes):
        return "gemini key=", ""
    named = model.decode() if isinstance(model, bytes) and _MODEL.fullmatch(model) else ""
    return f"claude channel={channel}", named


def _fields(data: int | bytes | None, size: int, until: int = 0) -> Fields:
    """The fields of a protobuf message whose end may be missing. Empty if it is not one."""
    fields: Fields = {}
    if not isinstance(data, bytes):
        return fields
    at = 0
    with suppress(IndexError):
        while at < len(data) and until not in fields:
            key, at = varint(data, at)
            value, at = varint(data, at)
            if key & 7 not in (0, 2) or not 0 < key >> 3 < 64 or (key & 7 and value > size):
                return {}
            if key & 7:
                fields[key >> 3], at = data[at : at + value], at + value
            else:
                fields[key >> 3] = value
    return fields


def varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := data[at]) > 127:
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1
