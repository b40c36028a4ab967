"""Documents that the usual libraries wrote, and parts changed to what Office itself writes."""

import base64
import io
import random
import re
import tracemalloc
from datetime import date, datetime, time, timedelta

import docx
import openpyxl
import pptx
import pytest
from openpyxl.comments import Comment
from openpyxl.utils.datetime import MAC_EPOCH
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from byline.agent.context import documents
from byline.agent.context.reading import FilePart, view
from byline.core.errors import BylineError
from tests.agent.context import samples
from tests.agent.context.samples import excel, pdf, saved_to_bytes, scan, with_part, word

pytestmark = pytest.mark.slow

BODY, SHEET = "word/document.xml", "xl/worksheets/sheet1.xml"


def shown(data, name="file", **wanted):
    return view(name, data, FilePart(**wanted), 30_000)


def lines(data, name="file"):
    return shown(data, name).text.split("\n")


def with_body(xml):
    return with_part(word("HERE"), BODY, lambda it: re.sub("<w:p>.*</w:p>", lambda _: xml, it))


def with_rows(xml):
    return with_part(excel([1]), SHEET, lambda it: re.sub("<row.*</row>", lambda _: xml, it))


def test_a_word_file_keeps_its_order_its_numbers_and_its_margins():
    document = docx.Document()
    document.add_heading("Lease", 2)
    for text in ("Rent is due", "No pets"):
        clause = document.add_paragraph(text, "List Number")
    document.add_comment(clause.runs, "Cats too?", author="Tenant")
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Deposit", "900\neuros"
    document.add_paragraph("Keys", "List Bullet")
    document.sections[0].footer.paragraphs[0].text = "Draft"
    assert lines(saved_to_bytes(document)) == [
        "## Lease", "1. Rent is due", "2. No pets", "| Deposit | 900 euros |", "- Keys",
        "[Footer]", "Draft", "[Comments]", "Tenant: Cats too?",
    ]  # fmt: skip


def test_tracked_changes_are_accepted_and_a_text_box_counts_once():
    box = "<w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent>"
    data = with_body(
        "<w:sdt><w:sdtContent><w:p><w:r><w:t>Pay </w:t></w:r><w:del><w:r><w:delText>5</w:delText>"
        "</w:r></w:del><w:ins><w:r><w:t>7</w:t></w:r></w:ins></w:p></w:sdtContent></w:sdt>"
        f"<w:p><w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}"
        "</mc:Fallback></mc:AlternateContent></w:r></w:p>"
    )
    assert lines(data) == ["Pay 7", "Boxed"]


def test_an_equation_keeps_its_shape():
    one, two = (f"<m:r><m:t>{it}</m:t></m:r>" for it in "12")
    power = f"<m:sSup><m:e>{two}</m:e><m:sup>{two}</m:sup></m:sSup>"
    fraction = f"<m:f><m:num>{one}</m:num><m:den>{power}</m:den></m:f>"
    assert lines(with_body(f"<w:p><m:oMath>{fraction}</m:oMath></w:p>")) == ["(1)/(2^(2))"]


@pytest.mark.parametrize("epoch", [None, MAC_EPOCH], ids=["1900", "1904"])
def test_cells_read_as_people_see_them(epoch):
    workbook = openpyxl.Workbook()
    workbook.epoch, sheet = epoch or workbook.epoch, workbook.active
    sheet.append([date(2026, 3, 1), datetime(2026, 3, 1, 9, 30), time(7), timedelta(hours=26)])
    sheet.append([0.1 + 0.2, None, 0.075, 1234, True])
    sheet["C2"].number_format, sheet["D2"].number_format = "0.0%", "00000"
    sheet["AA5"], sheet["AA5"].comment = "far", Comment("Check", "")
    workbook.create_sheet("Old").sheet_state = "hidden"
    assert lines(saved_to_bytes(workbook))[1:] == [
        "[Sheet 1 of 2: Sheet]",
        "1: 2026-03-01 | 2026-03-01 09:30:00 | 07:00:00 | 26:00:00",
        "2: 0.3 |  | 7.5% | 01234 | TRUE",
        "5: [column AA] far",
        "Comment on AA5: Check",
        "[Sheet 2 of 2, hidden: Old]",
    ]


def test_a_formula_comes_with_its_value_even_if_it_was_filled_down():
    data = with_rows(
        '<row r="1"><c r="B1"><f t="shared" si="0" ref="B1:B2">A1*2</f><v>4</v></c></row>'
        '<row r="2"><c r="B2"><f t="shared" si="0"/><v>6</v></c></row>'
    )
    assert lines(data)[2:] == ["1:  | 4", "  formulas: B1=A1*2", "2:  | 6", "  formulas: B2=A2*2"]
    assert lines(excel([2, "=A1+1"]))[2:] == ["1: 2 | (not calculated)", "  formulas: B1=A1+1"]


def test_slides_come_in_their_shown_order_with_charts_and_notes():
    deck = pptx.Presentation(io.BytesIO(samples.slides("First made", "Speak slowly")))
    slide, figures = deck.slides.add_slide(deck.slide_layouts[6]), CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Gas", (40, 25))
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 99, 99, figures)
    order = deck.element.find("{*}sldIdLst")
    order.insert(0, order[1])
    assert lines(saved_to_bytes(deck)) == [
        "[Slide 1 of 2]", "[Chart]", "Gas: May 40; June 25",
        "[Slide 2 of 2]", "# First made", "[Notes]", "Speak slowly",
    ]  # fmt: skip


def test_a_notebook_is_its_cells_without_base64_and_a_broken_one_is_text():
    outputs = [
        {"output_type": "display_data", "data": {"image/png": "QUJD" * 999}},
        {"output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m: 'a'"]},
    ]
    data = samples.notebook('plot("é")\nx', outputs=outputs)
    assert lines(data, "a.ipynb") == [
        "[Cell 1 of 1, code]", 'plot("é")', "x", "[Output, with a picture that is not shown]",
        "[Output]", "KeyError: 'a'",
    ]  # fmt: skip
    assert lines(b"<<<<<<< HEAD\n" + data, "a.ipynb")[:2] == ["<<<<<<< HEAD", "{"]


def test_a_pdf_is_read_by_its_pages():
    data = pdf("one", "two", "three")
    assert shown(data, pages="2-").text == "[Page 2 of 3]\ntwo\n[Page 3 of 3]\nthree"
    for pages, said in (("4", "pages 1 to 3"), ("3-2", "pages 1 to 3"), ("last", "as in")):
        with pytest.raises(BylineError, match=said):
            shown(data, pages=pages)


def test_a_scan_comes_as_pictures_a_few_at_a_time():
    data = samples.joined(pdf("cover"), scan(*range(0, 210, 30)))
    first, rest = shown(data), shown(data, pages="7-")
    assert "cover" in first.text and "pictures: 2-6." in first.text and 'pages "7-"' in first.text
    assert "If you cannot see" in rest.text and (first.quotes, rest.quotes) == (True, False)
    pictures = [Image.open(io.BytesIO(base64.b64decode(it.data))) for it in rest.images]
    assert [round(it.getpixel((99, 99))[0], -1) for it in pictures] == [150, 180]
    assert len(shown(data, pages="1", as_pictures=True).images) == 1


def test_a_huge_sheet_is_cut_and_says_so():
    data = with_rows('<row><c><v>1</v></c><c r="XFD1"><v>2</v></c></row>' * 100_000)
    found = documents.extract("office", data, enough=5000)
    assert found.is_cut and found.text.endswith("too long.]") and len(found.text) < 5100


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_body(f"<w:p><w:r><w:t>{'a' * 60_000_000}</w:t></w:r></w:p>"),
        lambda: with_body("<w:p>" * 5000 + "</w:p>" * 5000),
        lambda: with_part(
            word("HERE"),
            BODY,
            lambda it: it.replace("?>", '?><!DOCTYPE d [<!ENTITY e "x">]>').replace("HERE", "&e;"),
        ),
    ],
    ids=["long text", "deep", "entities"],
)
def test_a_file_that_unpacks_without_bound_is_refused_in_little_memory(make):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(BylineError, match="too complex"):
            shown(data)
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()


def test_a_file_that_takes_too_long_is_given_up():
    with pytest.raises(BylineError, match="too complex"):
        documents.extract("office", with_rows("<row/>" * 2_000_000), seconds=0.1)


def test_what_cannot_be_read_says_why():
    with pytest.raises(BylineError, match="old Office file"):
        shown(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99))
    with pytest.raises(BylineError, match="damaged"):
        shown(word("x")[:2000], "cut.docx")


def test_damage_inside_gives_text_or_a_clear_error():
    chance, outcomes, sound = random.Random(1), set(), excel(["a", 1], [date(2026, 1, 1), "=1"])

    def damaged(xml):
        place = chance.randrange(len(xml))
        return xml[:place] + chance.choice('<"9-&x') + xml[place + 1 :]

    for _ in range(60):
        try:
            outcomes.add(shown(with_part(sound, SHEET, damaged)).text.endswith("damaged.]"))
        except BylineError:
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}
