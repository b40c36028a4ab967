"""Cutting text into pieces and hashing them. The recipe is a storage format.

Only letters and digits count, so case, quoting, wrapping and JSON's escapes make no difference.
A piece is a line, a token such as a key, or a run of 40 bytes that starts at a word. The side that
is stored keeps some of its runs, and the side that is compared with it tries all of its own.
"""

import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import accumulate, islice

RUN = 40  # About nine words. Fewer could be in two texts by chance.
ENOUGH = 8  # Points that make a match.
# The lowest two bits of a file's digest say how many points the piece is worth.
POINTS = (1, 3, 0, ENOUGH)
CODE, WEAK, STRONG = 0, 1, 3

_STRIDE = 16
_FEW_LINES = 30  # A longer program has comments that others have too.
_LONGEST_CODE = 100  # A line. Data and prose run longer.
_SHORTEST_LINE, _SHORTEST_WITH_DIGITS, _SHORTEST_STRONG = 10, 14, 24
_WIDE = "\u3040-\u9fff\uac00-\ud7af"  # Scripts in which each character is a word.
_WORD = re.compile(rf"[{_WIDE}]|[^\W_{_WIDE}]+")
_ESCAPE = re.compile(r"\\+(u[0-9a-fA-F]{4}|[nrt])|\x1b\[[0-9;]*m")
_PREFIX_END = re.compile(r"^\s*\d+\W|[\t:|]")  # Of a line's number, or of its file's name.
_CLAUSE_END = re.compile(r'[.!?:]\s|"')
_CODE = re.compile(
    r"\w\(|[;{]$|\w = |^\s*(return|raise|except|def|class|const|let|else|try|if .*:$)"
)
_TABLE_HEADING = re.compile(r"([^\d,;\t]{1,40}[,;\t]){2,}[^\d,;\t.]{1,40}")
_SETTING = re.compile(r"\S*(pass|pwd|secret|token|key|pin)\w*\W{1,5}(?=\S*\d)[^\s(]{6,}\s*")
_LOGIN = re.compile(r"://([^\s:/@]*:(?=[^\s@]*\d)[^\s/@]{8,})@")
_ASSIGNMENT = re.compile(r"(?<!\S)[^\s=]{1,60}=\S{1,100}")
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
    r"|all rights reserved|(the )?\w+ licen[cs]e\b.{0,8}$"
    r"|traceback \(most|file \".*\", line \d|\w+(error|exception): .{0,40}$)"
)


def digest(piece: bytes) -> int:
    return int.from_bytes(blake2b(piece, digest_size=8).digest(), "little") | STRONG


def lines_of(text: str) -> list[str]:
    """Folded and unescaped, and without the lines that any file might have."""
    lines = _ESCAPE.sub(_unescaped, text).casefold().splitlines()
    return [line for line in lines if len(line) > 120 or not _BOILERPLATE.match(line)]


def words_of(line: str) -> list[bytes]:
    return [word.encode() for word in _WORD.findall(line)]


def of_file(lines: list[str], every_run: bool) -> tuple[set[int], int]:
    """A file's digests, each with its weight, and the points that a text must reach to match."""
    filled = [line for line in lines if line.strip()]
    is_code = sum(bool(_CODE.search(line)) for line in filled) > 0.3 * len(filled)
    words: list[bytes] = []
    found: set[int] = set()
    weights, total = bytearray(), 0  # The first is of a run that starts at each byte of the words.
    for number, line in enumerate(filled):
        words += (own := words_of(line))
        piece = b"".join(own)
        if _is_generic(line, piece, is_first=number == 0 and len(filled) > 1):
            weights += bytes([CODE]) * len(piece)
            continue
        is_prose = len(filled) <= _FEW_LINES and not _CODE.search(line)
        in_code = is_code and not is_prose and len(piece) <= _LONGEST_CODE
        weights += bytes([CODE if in_code else STRONG]) * len(piece)
        if len(piece) >= (_SHORTEST_WITH_DIGITS if in_code else _SHORTEST_LINE):
            found.add(_weighted(digest(piece), weight := _weight_of(line, piece, in_code)))
            total += POINTS[weight]
        found.update(map(digest, _logins(line)))
    if in_runs := {_weighted(run, weights[start]) for start, run in runs(words, every_run)}:
        total += sum(map(len, words)) // RUN
    return found | in_runs | _tokens(words), ENOUGH if total < POINTS[WEAK] else min(total, ENOUGH)


def of_text(text: str, every_run: bool) -> set[int]:
    """The digests of a message or a result, whose lines may have something put before them."""
    words: list[bytes] = []
    ends: set[bytes] = set()
    for line in lines_of(text):
        words += (own := words_of(line))
        ends.add(b"".join(own))
        for prefix in islice(_PREFIX_END.finditer(line), 3):
            ends.add(b"".join(words_of(line[prefix.end() :])))
        if len(clauses := _CLAUSE_END.split(line)) > 1:  # Longer ones are found by their runs.
            short = (it for it in clauses if _SHORTEST_STRONG <= len(it) < 2 * RUN)
            ends.update(b"".join(words_of(it)) for it in short)
        ends.update(_logins(line))
        if "=" in line:
            ends.update(b"".join(words_of(it)) for it in _ASSIGNMENT.findall(line))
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


def _logins(line: str) -> list[bytes]:
    """The name and password in an address."""
    return [b"".join(words_of(it)) for it in _LOGIN.findall(line)] if "@" in line else []


def _is_generic(line: str, piece: bytes, is_first: bool) -> bool:
    """A date, a table's heading, or a bare name such as a folder's."""
    if len(set(piece)) <= 3 or (len(piece) < 32 and _DATE.fullmatch(piece)):
        return True
    if is_first and len(line) < 1000 and _TABLE_HEADING.fullmatch(line):
        return True
    return len(piece) < _SHORTEST_STRONG and not re.search(r"[\s\d,]", line.strip())


def _weight_of(line: str, piece: bytes, in_code: bool) -> int:
    if len(line) < 200 and _SETTING.fullmatch(line.strip()):
        return STRONG
    if in_code:
        return CODE
    has_figures = len(piece) >= _SHORTEST_WITH_DIGITS and _DIGITS.match(piece)
    return STRONG if has_figures or len(piece) >= _SHORTEST_STRONG else WEAK


def _weighted(value: int, weight: int) -> int:
    return value & ~STRONG | weight


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or ""
    if code.startswith("u"):
        return chr(int(code[1:], 16))
    return {"n": "\n", "r": "\n", "t": "\t"}.get(code, "")
