"""Text from a message's headers and parts, however badly they were encoded."""

import base64
import quopri
import re
from contextlib import suppress
from email.message import Message
from email.utils import getaddresses
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from byline.agent.context import text_files
from byline.core.errors import BylineError

# Senders name a charset, and then use characters that only a larger one has.
_SUPERSETS = {
    "gb2312": "gb18030", "gbk": "gb18030", "iso-8859-1": "cp1252", "latin1": "cp1252",
    "shift_jis": "cp932", "x-sjis": "cp932", "windows-31j": "cp932", "euc-kr": "cp949",
    "ks_c_5601-1987": "cp949", "big5": "cp950", "iso-2022-jp": "iso2022_jp_ext",
    "tis-620": "cp874", "windows-874": "cp874", "iso-8859-8-i": "iso-8859-8",
}  # fmt: skip
_WORD = r"=\?([^?\s]+)\?([bqBQ])\?([^?]*)\?="
_ENCODED_WORDS = re.compile(rf"{_WORD}(?:\s*{_WORD})*")
_PARAMETER = re.compile(r';\s*([\w-]+)(?:\*(\d{1,3}))?(\*?)\s*=\s*("(?:[^"\\]|\\.)*"|[^;]*)')
# A reader sees none of these, so they could hide words from the user or split a code.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ufeff\ud800-\udfff\U000e0000-\U000e01ef]|(?<![^\x00-\xff])[\u200c\u200d]+"
)


class Address(NamedTuple):
    """Someone whom a header names."""

    name: str
    address: str


def text_of(data: bytes, charset: str | None) -> str:
    charset = (charset or "").lower().strip("\"' ").partition("*")[0]
    if not charset and b"\x1b$B" in data:
        charset = "iso-2022-jp"
    declared = _SUPERSETS.get(charset, charset)
    # Other text is hardly ever sound UTF-8 by chance, so that outranks a wrong label.
    for encoding in (declared, "utf-8") if data.isascii() else ("utf-8", declared):
        with suppress(LookupError, ValueError):
            return tidy(data.decode(encoding))
    with suppress(LookupError, ValueError):
        if (text := data.decode(declared, "replace")).count("\ufffd") <= len(text) // 50:
            return tidy(text)  # Damaged, or cut within a character.
    if len(data) < 200 and not re.search(rb"[\x80-\xff]{3}", data):
        return tidy(data.decode("cp1252", "replace"))  # Too little for detection to go on.
    try:
        return tidy(text_files.plain(data))
    except BylineError:
        return tidy(data.decode(errors="replace"))


def tidy(text: str) -> str:
    text = re.sub("\r\n?|[\u2028\u2029]", "\n", text).removeprefix("\ufeff")
    return re.sub("[\xa0\u2000-\u200a\u202f]", " ", _UNSEEN.sub("", text))


def raw_header(message: Message, name: str) -> str:
    """Unfolded, with 8-bit bytes read but encoded words left as they are."""
    values = [str(value) for key, value in message.raw_items() if key.lower() == name]
    value = ", ".join(values) if name in ("to", "cc") else "".join(values[:1])
    data = value[:20_000].encode(errors="surrogateescape")
    if data.isascii() and b"\x1b" not in data:
        return " ".join(data.decode().split())
    labelled = (it.get_content_charset() for it in message.walk())
    return " ".join(text_of(data, next(filter(None, labelled), None)).split())


def header(message: Message, name: str) -> str:
    return _with_words_decoded(raw_header(message, name))


def addresses(message: Message, name: str) -> tuple[Address, ...]:
    """Split before decoding, so that an encoded name cannot add an address."""
    raw = raw_header(message, name)
    try:
        found = getaddresses([raw])
    except RecursionError:
        return ()
    named = (Address(_with_words_decoded(name), it) for name, it in found if name or it)
    return tuple(named) or ((Address(_with_words_decoded(raw), ""),) if raw else ())


def file_name(part: Message) -> str:
    for source, wanted in (("content-disposition", "filename"), ("content-type", "name")):
        found = _PARAMETER.findall(raw_header(part, source))
        pieces = [it[1:] for it in found if it[0].lower() == wanted]
        if name := _parameter([it for it in pieces if it[0] or it[1]] or pieces[:1]):
            return name
    return ""


def payload(part: Message) -> bytes:
    """Without its transfer encoding."""
    if part.is_multipart():  # An attached message.
        inner = part.get_payload(0)
        assert isinstance(inner, Message)
        return inner.as_bytes(policy=inner.policy.clone(max_line_length=None))
    bare = Message()
    bare.set_payload(vars(part)["_payload"] or "")  # `get_payload` gives up on damaged base64.
    data = bare.get_payload(decode=True)
    assert isinstance(data, bytes)
    match raw_header(part, "content-transfer-encoding").lower().strip('"; '):
        case "base64":
            return _base64(data)
        case "quoted-printable":
            return quopri.decodestring(data)
    return data


def unflowed(text: str, deletes_space: bool) -> str:
    """RFC 3676: a line that ends with a space goes on in the next."""
    lines: list[tuple[int, list[str]]] = []
    goes_on = False
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        line = line[depth:].removeprefix(" ")
        is_soft = line.endswith(" ") and line != "-- "
        line = line[:-1] if is_soft and deletes_space else line
        if not goes_on or lines[-1][0] != depth:
            lines.append((depth, [">" * depth + " "] if depth else []))
        lines[-1][1].append(line)
        goes_on = is_soft
    return "\n".join("".join(pieces) for _, pieces in lines)


def _parameter(pieces: list[tuple[str, str, str]]) -> str:
    """RFC 2231: numbered pieces, of which those with a star are percent-encoded."""
    data, charset = b"", "utf-8"
    for number, star, value in sorted(pieces, key=lambda it: int(it[0] or 0)):
        if value.startswith('"'):
            value = re.sub(r"\\(.)", r"\1", value[1:].removesuffix('"'))
        if star and not int(number or 0) and value.count("'") >= 2:
            charset, _, value = value.split("'", 2)
        data += unquote_to_bytes(value) if star else value.encode()
    return _with_words_decoded(text_of(data, charset))


def _with_words_decoded(text: str) -> str:
    def decoded(run: re.Match[str]) -> str:
        joined: list[tuple[str, bytes]] = []  # A character may be split between two words.
        for charset, encoding, word in re.findall(_WORD, run[0]):
            is_base64, data = encoding in "bB", word.encode()
            data = _base64(data) if is_base64 else quopri.decodestring(data, header=True)
            before = joined.pop()[1] if joined and joined[-1][0] == charset else b""
            joined.append((charset, before + data))
        return "".join(text_of(data, charset) for charset, data in joined)

    return " ".join(_ENCODED_WORDS.sub(decoded, text).split())


def _base64(data: bytes) -> bytes:
    """Padding may be missing, or come in the middle. A list's footer may follow in plain text."""
    data = re.split(rb"\n(?:-- ?|_{5,})\r?\n", data)[0]
    runs = re.sub(rb"[^A-Za-z0-9+/=]", b"", data).split(b"=")
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs)
    return b"".join(base64.b64decode(run + b"==") for run in whole if run)
