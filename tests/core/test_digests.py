"""Recognising a file's text however it was carried, and not where it is only common."""

import json
import textwrap

import pytest

from byline.core.digests import pieces
from byline.core.digests.licences import without_licences
from byline.core.digests.matching import FileDigests, Matcher, pack
from tests.support import ROOT

DIARY = """\
Tuesday 29 December 2026
The doctor thinks that the pain in my left knee comes from the fall last spring, and not from age.
I have not told Marta about the loan.
2026-03-14,pharmacy,41.20
PAYMENTS_KEY=pk7Hq92LmZx04RtYb8Wc
明日は田中さんと病院へ行く約束をしています
"""
LINES = DIARY.splitlines()
MIT = (ROOT / "LICENSE").read_text()


def matches(file, text, stored):
    """Either side may be the one that is stored, and so has only some of its runs."""
    found, lines = pieces.of_file(without_licences(pieces.lines_of(file)), stored == "text")
    if not found:
        return False
    matcher = Matcher([FileDigests("file", pack(found), lines)])
    return bool(matcher.match(pack(pieces.of_text(text, stored == "file"))))


@pytest.mark.parametrize("stored", ["file", "text"])
@pytest.mark.parametrize(
    "carried",
    [
        *LINES[1:],
        json.dumps({"output": DIARY}),
        json.dumps(json.dumps(LINES[5])),
        f"     3\t{LINES[2]}",
        f"notes/diary.txt:3:{LINES[2]}",
        f"\x1b[32m+{LINES[2].upper()}\x1b[m",
        "\n".join(f"> {line}" for line in textwrap.wrap(LINES[1], 20)),
        f"I wrote that {LINES[1][:80]} but was it so?",
        f"What of this: {LINES[2]} Be brief.",
        json.dumps({"task": LINES[2], "model": "any"}),
        "Is pk7Hq92LmZx04RtYb8Wc still good?",
    ],
)
def test_a_line_is_known_whatever_carried_it(carried, stored):
    assert matches(DIARY, carried, stored)


@pytest.mark.parametrize("stored", ["file", "text"])
@pytest.mark.parametrize(
    "shared",
    [
        MIT,
        "\n".join(f"# {line}" for line in textwrap.wrap(MIT, 57)),
        "#!/usr/bin/env python3\nfrom __future__ import annotations\nimport collections\n",
        "try:\n    raise NotImplementedError\nexcept Exception as error:\n    return None\n",
        "Tuesday 29 December 2026",
        "0, " * 80,
        "-" * 80,
    ],
    ids=["licence", "header", "imports", "code", "date", "zeros", "rule"],
)
def test_what_any_file_might_hold_is_no_match(shared, stored):
    file = f"{shared}\n{LINES[2]}\n{LINES[3]}\n"
    assert not matches(file, f"{shared}\nSomething else altogether.", stored)
    assert matches(file, LINES[2], stored)


@pytest.mark.parametrize("stored", ["file", "text"])
def test_a_file_of_short_lines_of_code_is_known_as_a_whole(stored):
    code = "def total(rows):\n    owed = sum(rows)\n    if owed > limit:\n        warn(owed)\n"
    code += "    for row in rows:\n        pay(row, account)\n    return owed - refunds(rows)\n"
    assert matches(code, f"Here:\n{code}", stored)


@pytest.mark.parametrize("stored", ["file", "text"])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        (f'<?xml version="1.0"?><note><body>{LINES[1]}</body></note>', LINES[1]),
        ("DEBUG=1\nDB_PASSWORD=hunter2!x\n", "Is DB_PASSWORD=hunter2!x a bad one?"),
        (
            "URL=postgres://app:Tr0ub4dor@db/shop\nA=1\n",
            "Try psql postgres://app:Tr0ub4dor@other now",
        ),
    ],
    ids=["one line of XML", "a setting", "a login"],
)
def test_short_secrets_and_long_lines_are_known(file, text, stored):
    assert matches(file, text, stored)


@pytest.mark.parametrize("stored", ["file", "text"])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("node_modules\n", "Please delete node_modules"),
        (
            "Date,Description,Amount,Balance,Category\n2026-01-03,tea,4.50",
            "Date,Description,Amount,Balance,Category",
        ),
        ("Traceback (most recent call last):\nZeroDivisionError: division by zero",) * 2,
    ],
    ids=["a name", "a heading", "a traceback"],
)
def test_names_headings_and_tracebacks_are_no_match(file, text, stored):
    assert not matches(file, text, stored)


def test_short_lines_count_only_together_or_as_the_whole_file():
    shopping = "Oat milk, two\nBrown bread\nGreen lentils\nWashing powder\n"
    assert not matches(shopping, "brown bread", "file")
    assert matches(shopping, "Oat milk, two\nBrown bread\nGreen lentils", "file")
    assert matches("swordfish42\n", "The word is swordfish42", "file")


def test_the_recipe_does_not_change():
    assert pieces.of_text(LINES[2], every_run=False) == {1219936239545657111}
