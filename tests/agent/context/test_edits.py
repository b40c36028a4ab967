import json

import pytest

from byline.agent.context import text_files
from byline.agent.context.edits import Mismatch, TextEdit, apply_edits
from byline.core.errors import BylineError
from tests.agent.context.samples import notebook

CODE = (
    b"import os\n\n\ndef total(rows):\n\treturn sum(row.price for row in rows)\n\n\nx = 1\nx = 1\n"
)
TABLES = {
    "cp932": "品名,数量,単価\r\nりんご,3,120\r\nみかん,5,80\r\n",
    "gbk": "名称,数量,单价\r\n苹果,3,120\r\n香蕉,5,8\r\n",
    "cp949": "이름,수량\r\n사과,3,120\r\n",
    "cp1250": "Imię;Kwota\r\nŁukasz;120 zł\r\nMałgorzata;3\r\n",
    "cp1251": "Имя,Сумма\r\nИван,120\r\n",  # noqa: RUF001
    "cp1252": "price £120\r\n",
}
TIMES = "\N{MULTIPLICATION SIGN}"


def edited(data, *pairs, **more):
    return apply_edits(data, [TextEdit(*pair) for pair in pairs], **more)


def complaint(data, *pairs):
    with pytest.raises(Mismatch) as raised:
        edited(data, *pairs)
    return str(raised.value)


def test_each_edit_applies_to_what_the_last_one_left():
    assert edited(b"a b a", ("b", "c"), ("a", "c", True), ("c c c", "done")) == b"done"
    assert "Edit 2 of 2" in (said := complaint(b"a b", ("a b", "c"), ("b", "d")))
    assert "after the edits before it" in said


@pytest.mark.parametrize(
    ("old", "opening"),
    [
        ("def total(rows):\n    return sum(row.price for row in rows)", "only in white space"),
        ("def totals(rows):\n\treturn sum(r.price for r in rows)", "nearest text"),
    ],
)
def test_a_miss_shows_the_nearest_lines_by_the_numbers_that_they_still_have(old, opening):
    first, *rest = complaint(CODE, ("import os", "import os\nimport re"), (old, "")).split("\n")
    assert opening in first
    assert rest == ["4: def total(rows):", "5: \treturn sum(row.price for row in rows)"]


def test_a_miss_with_nothing_near_quotes_nothing():
    assert "\n" not in complaint(CODE, ("while queue: visit()", ""))


def test_a_miss_in_a_long_line_shows_the_place():
    said = complaint(b"a;" * 9000 + b"colour=green;" + b"b;" * 9000, ("colour = green;", ""))
    assert "colour=green;" in said and len(said) < 400


def test_an_ambiguous_edit_shows_each_place():
    assert complaint(CODE, ("x = 1", "y")).split("\n")[1:] == ["8: x = 1", "9: x = 1"]


@pytest.mark.parametrize(("encoding", "table"), TABLES.items(), ids=list(TABLES))
def test_a_table_in_an_old_encoding_is_read_and_edited_in_it(encoding, table):
    data = table.encode(encoding)
    assert text_files.plain(data) == table.replace("\r", "")
    new = f"2{TIMES}60" if encoding in ("cp932", "gbk") else table[:4]
    assert edited(data, ("120", new)).decode(encoding) == table.replace("120", new)


def test_an_edit_that_would_tip_the_guess_is_refused():
    with pytest.raises(BylineError, match="in doubt"):
        edited(TABLES["cp1252"].encode("cp1252"), ("120", f"2{TIMES}60"))


def test_rows_of_ascii_do_not_hide_the_encoding():
    table = "id,1\r\n" * 50_000 + TABLES["cp932"]
    assert text_files.plain(table.encode("cp932")) == table.replace("\r", "")


@pytest.mark.parametrize("new", ["€", "\N{WAVE DASH}"], ids=["lacking", "a look-alike"])
def test_a_character_that_would_not_come_back_is_refused(new):
    with pytest.raises(BylineError, match="cp932, lacks"):
        edited(TABLES["cp932"].encode("cp932"), ("120", new))


def test_an_edit_that_would_change_other_bytes_is_refused():
    # Windows has two codes for this name's first character, and Python writes the other.
    data = TABLES["cp932"].encode("cp932") + b"\xfb\xfc" + "橋,1,2".encode("cp932")
    assert "髙橋" in text_files.plain(data)
    with pytest.raises(BylineError, match="bytes that you did not edit"):
        edited(data, ("120", "130"))


def test_a_notebook_is_edited_as_it_is_read():
    before = notebook('print("é")\nx = 1', "y = 2")
    after = edited(before, ('("é")\nx', '("è")\nz'), is_notebook=True)
    assert after == notebook('print("è")\nz = 1', "y = 2")
    assert json.loads(after)["cells"][0]["source"] == ['print("è")\n', "z = 1"]
