"""Cutting text into pieces and hashing them. The recipe is a storage format.

Only letters and digits count, so case, quoting, wrapping and JSON's escapes make no difference.
A piece is a line, a token such as a key, or a run of 40 bytes that starts at a word. The side that
is stored keeps some of its runs, and the side that is compared with it tries all of its own.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import accumulate

RUN = 40  # About nine words. Fewer could be in two texts by chance.
STRONG = 1  # The lowest bit of a digest: this piece alone shows a match.

_STRIDE = 16
_SHORTEST_LINE, _SHORTEST_WITH_DIGITS, _SHORTEST_STRONG = 10, 14, 24
_WIDE = "\u3040-\u9fff\uac00-\ud7af"  # Scripts in which each character is a word.
_WORD = re.compile(rf"[{_WIDE}]|[^\W_{_WIDE}]+")
_ESCAPE = re.compile(r"\\+(u[0-9a-fA-F]{4}|[nrt])|\x1b\[[0-9;]*m")
_PREFIX_END = re.compile(r"^\s*\d+\W|[\t:|]")  # Of a line's number, or of its file's name.
_CODE = re.compile(r"[(){}\[\];=<>]|^\s*(return|raise|except|def|class|const|let|else)\b")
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
    r"|usr/bin/env|copyright (\(c\)|©|\d)|spdx-|all rights reserved|(the )?\w+ licen[cs]e\b.{0,8}$)"
)


def digest(piece: bytes, strong: bool = True) -> int:
    value = int.from_bytes(blake2b(piece, digest_size=8).digest(), "little")
    return value | STRONG if strong else value & ~STRONG


def lines_of(text: str) -> list[str]:
    """Folded and unescaped, and without the lines that any file might have."""
    lines = _ESCAPE.sub(_unescaped, text).casefold().splitlines()
    return [line for line in lines if not _BOILERPLATE.match(line)]


def words_of(line: str) -> list[bytes]:
    return [word.encode() for word in _WORD.findall(line)]


def of_file(lines: Iterable[str], every_run: bool) -> tuple[set[int], int]:
    """A file's digests, and how many of them stand for whole lines."""
    words: list[bytes] = []
    whole: set[int] = set()
    for line in lines:
        words += (own := words_of(line))
        whole.update(_of_line(line, own))
    return whole | _of_words(words, every_run), len(whole)


def of_text(text: str, every_run: bool) -> set[int]:
    """The digests of a message or a result, whose lines may have something put before them."""
    words: list[bytes] = []
    found: set[int] = set()
    for line in lines_of(text):
        words += (own := words_of(line))
        found.update(_of_line(line, own))
        for _, prefix in zip(range(3), _PREFIX_END.finditer(line), strict=False):
            found.update(_of_line(rest := line[prefix.end() :], words_of(rest)))
        if every_run:  # A short line may be the end of a sentence that introduces it.
            for start in range(max(len(own) - 9, 1), len(own)):
                found.update(_of_line("", own[start:]))
    return found | _of_words(words, every_run)


def runs(words: list[bytes], every_run: bool) -> Iterator[tuple[int, int]]:
    """Each run's offset and digest. Without `every_run`, enough of them to cover all the words."""
    joined, due = b"".join(words), 0
    starts = [it for it in accumulate(map(len, words), initial=0) if it + RUN <= len(joined)]
    for start in starts:
        if every_run or start >= due or start == starts[-1]:
            due, run = start + _STRIDE, joined[start : start + RUN]
            if len(set(run)) > 7:  # A column of zeros is nobody's writing.
                yield start, digest(run)


def _of_words(words: list[bytes], every_run: bool) -> set[int]:
    tokens = {digest(word) for word in words if len(word) >= 16 and _TOKEN.fullmatch(word)}
    return tokens | {found for _, found in runs(words, every_run)}


def _of_line(line: str, words: list[bytes]) -> Iterator[int]:
    """A short line is weak evidence, and a short line of code with no value in it is none."""
    piece = b"".join(words)
    if len(piece) < _SHORTEST_LINE or (len(piece) < 32 and _DATE.fullmatch(piece)):
        return
    has_figures = len(piece) >= _SHORTEST_WITH_DIGITS and bool(_DIGITS.match(piece))
    if len(piece) >= RUN or has_figures:
        yield digest(piece)
    elif not _CODE.search(line):
        yield digest(piece, strong=len(piece) >= _SHORTEST_STRONG)
    elif _LITERAL.search(line):
        yield digest(piece, strong=False)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or ""
    if code.startswith("u"):
        return chr(int(code[1:], 16))
    return {"n": "\n", "r": "\n", "t": "\t"}.get(code, "")
