"""Cutting text into pieces and hashing them. The recipe is a storage format.

Only letters and digits count, so case, quoting, wrapping and JSON's escapes make no difference.
A piece is a line, a token such as a key, or a run of 40 bytes that starts at a word. The side that
is stored keeps some of its runs, and the side that is compared with it tries all of its own.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import accumulate, islice

RUN = 40  # About nine words. Fewer could be in two texts by chance.
STRONG = 1  # The lowest bit of a file's digest: this piece alone shows a match.

_STRIDE = 16
_SHORTEST_LINE, _SHORTEST_WITH_DIGITS, _SHORTEST_STRONG = 10, 14, 24
_WIDE = "\u3040-\u9fff\uac00-\ud7af"  # Scripts in which each character is a word.
_WORD = re.compile(rf"[{_WIDE}]|[^\W_{_WIDE}]+")
_ESCAPE = re.compile(r"\\+(u[0-9a-fA-F]{4}|[nrt])|\x1b\[[0-9;]*m")
_PREFIX_END = re.compile(r"^\s*\d+\W|[\t:|]")  # Of a line's number, or of its file's name.
_CODE = re.compile(r"[(){}\[\];=<>]|^\s*try:|^\s*(return|raise|except|def|class|const|let|else)\b")
_LITERAL = re.compile(r"""["']|\d""")
_DIGITS = re.compile(rb"(\D*\d){4}")
_TOKEN = re.compile(rb"(?=(?:\D*\d){3})(?=(?:[^a-z]*[a-z]){3}).{16,128}")
_DATE = re.compile(
    rb"(\d|st|nd|rd|th|of|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|jan(uary)?"
    rb"|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sep(tem)?|octo?|nov(em)?|dec(em)?)"
    rb"(ber)?){1,12}"
)
_BOILERPLATE = re.compile(
    r"\W*(import \S+( as \w+|,.*| from .*)?$|import \{|from \S+ import |include\s*[<\"]"
    r"|using [\w.]+;|package [\w.]+;?$|if __name__|use strict|doctype |meta (charset|name)|xml vers"
    r"|usr/bin/env|.{0,20}copyright (\(c\)|©|\d)|spdx-"
    r"|all rights reserved|(the )?\w+ licen[cs]e\b.{0,8}$)"
)


def digest(piece: bytes) -> int:
    return int.from_bytes(blake2b(piece, digest_size=8).digest(), "little") | STRONG


def weak(value: int) -> int:
    """For a short line, or for short lines of code, which two files may share by chance."""
    return value & ~STRONG


def lines_of(text: str) -> list[str]:
    """Folded and unescaped, and without the lines that any file might have."""
    lines = _ESCAPE.sub(_unescaped, text).casefold().splitlines()
    return [line for line in lines if not _BOILERPLATE.match(line)]


def words_of(line: str) -> list[bytes]:
    return [word.encode() for word in _WORD.findall(line)]


def of_file(lines: Iterable[str], every_run: bool) -> tuple[set[int], int]:
    """A file's digests, each marked strong or weak, and how many a text could have at most."""
    words: list[bytes] = []
    found: set[int] = set()
    is_code = bytearray()  # For each byte of the words.
    for line in lines:
        words += (own := words_of(line))
        piece, has_code = b"".join(own), bool(_CODE.search(line))
        is_plain_code = has_code and len(piece) < RUN and not _LITERAL.search(line)
        is_code += bytes([is_plain_code]) * len(piece)
        if _is_telling(piece) and not is_plain_code:
            has_figures = len(piece) >= _SHORTEST_WITH_DIGITS and bool(_DIGITS.match(piece))
            is_long = len(piece) >= (RUN if has_code else _SHORTEST_STRONG)
            found.add(digest(piece) if has_figures or is_long else weak(digest(piece)))
    count = len(found)
    for start, run in runs(words, every_run):
        found.add(weak(run) if is_code[start] else run)
    return found | _tokens(words), len(found) if any(is_code) else count


def of_text(text: str, every_run: bool) -> set[int]:
    """The digests of a message or a result, whose lines may have something put before them."""
    words: list[bytes] = []
    ends: set[bytes] = set()
    for line in lines_of(text):
        words += (own := words_of(line))
        ends.add(b"".join(own))
        for prefix in islice(_PREFIX_END.finditer(line), 3):
            ends.add(b"".join(words_of(line[prefix.end() :])))
        if every_run:  # A short line may be the end of a sentence that introduces it.
            ends.update(b"".join(own[start:]) for start in range(-min(len(own), 9), 0))
    found = {digest(piece) for piece in ends if len(piece) >= _SHORTEST_LINE}
    return found | _tokens(words) | {run for _, run in runs(words, every_run)}


def runs(words: list[bytes], every_run: bool) -> Iterator[tuple[int, int]]:
    """Each run's offset and digest. Without `every_run`, enough of them to cover all the words."""
    joined, due = b"".join(words), 0
    starts = [it for it in accumulate(map(len, words), initial=0) if it + RUN <= len(joined)]
    for start in starts:
        if every_run or start >= due or start == starts[-1]:
            due, run = start + _STRIDE, joined[start : start + RUN]
            if len(set(run)) > 7:  # A column of zeros is nobody's writing.
                yield start, digest(run)


def _tokens(words: list[bytes]) -> set[int]:
    return {digest(word) for word in words if len(word) >= 16 and _TOKEN.fullmatch(word)}


def _is_telling(line: bytes) -> bool:
    is_date = len(line) < 32 and _DATE.fullmatch(line)
    return len(line) >= _SHORTEST_LINE and len(set(line)) > 3 and not is_date


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or ""
    if code.startswith("u"):
        return chr(int(code[1:], 16))
    return {"n": "\n", "r": "\n", "t": "\t"}.get(code, "")
