import base64
import io
import random

import pytest
from PIL import Image as Pillow

from byline.agent.context import documents
from byline.agent.context.attachments import attach
from byline.agent.context.documents.pdfs import is_pdf
from byline.core.conversation import Document, Image
from byline.core.errors import BylineError
from tests.agent.context.samples import joined, pdf, scan, word


def picture(kind):
    Pillow.new("RGB", (8, 8)).save(data := io.BytesIO(), kind)
    return data.getvalue()


def attached(data, budget=10_000):
    return attach("in/file", data, budget=budget).parts


def pdf_text(data, **limits):
    return documents.extract("pdf", data, **limits).text


def test_images_and_sound_pdfs_go_as_they_are():
    label, image = attached(picture("PNG"))
    assert "in/file" in label.text and isinstance(image, Image)
    _, document = attached(data := pdf("one"))
    encoded, wording = base64.b64encode(data).decode(), "[Page 1 of 1]\none"
    assert document == Document("application/pdf", encoded, name="file", wording=wording)


@pytest.mark.parametrize(
    "data",
    [
        pdf("one", "two", password=""),
        pdf("one", *["two"] * 100),
        pdf("one", "two").replace(b"startxref\n", b"startxref\n1"),
    ],
    ids=["encrypted", "too many pages", "damaged"],
)
def test_a_pdf_that_a_provider_would_reject_goes_as_text(data, caplog):
    (part,) = attached(data)
    assert "]\none\n[Page 2 of " in part.text and not caplog.records


def test_a_short_scan_goes_as_pictures_and_a_long_one_whole():
    label, *pictures = attached(scan(0, 99))
    assert "cannot see" in label.text and [type(it) for it in pictures] == [Image, Image]
    for data in (scan(*range(21)), joined(pdf("one", "two"), scan(0))):
        _, document = attached(data)
        assert document.is_wording_cut and "Do not guess" in document.wording


@pytest.mark.parametrize("data", [b"word " * 99, word("word " * 99)], ids=["text", "document"])
def test_only_an_attachment_that_is_cut_says_so(data):
    short, whole = (attach("a", data, budget=budget) for budget in (100, 1000))
    assert short.is_cut and "only a part" in short.parts[0].text
    assert not whole.is_cut and "only a part" not in whole.parts[0].text


@pytest.mark.slow
def test_a_long_pdf_says_where_it_stopped():
    assert pdf_text(pdf("one", "two"), enough=18).split("\n")[1:] == [
        "one", "[The rest was not read: the document is too long.]",
    ]  # fmt: skip
    with pytest.raises(BylineError, match="too complex"):
        pdf_text(pdf("x) Tj (" * 100_000), seconds=0.01)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf("one", password="pw"), "password"),
        (pdf("one")[:200], "damaged"),
        (pdf(), "damaged"),
        (picture("PNG")[:40], "damaged"),
        (b"PK\3\4\0\0", "not text"),
    ],
    ids=["password", "torn PDF", "no pages", "torn image", "zip"],
)
def test_a_refusal_names_the_file_and_the_cause(data, cause):
    with pytest.raises(BylineError, match=f"in/file cannot be attached.*{cause}"):
        attached(data)


@pytest.mark.slow
def test_random_damage_gives_text_or_a_clear_error_and_no_noise(caplog, capsys):
    chance, outcomes, sound = random.Random(1), set(), pdf("one", "two")
    for _ in range(200):
        data = bytearray(sound)
        for _ in range(6):
            data[chance.randrange(8, len(data))] = chance.randrange(256)
        try:
            outcomes.add(pdf_text(bytes(data)).startswith("["))
        except BylineError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
    assert not caplog.records and not capsys.readouterr().err


def test_text_is_the_same_however_it_was_saved(saved):
    assert "in/file]\ncafé\ntwo\n[End" in attached(saved("café\ntwo\n"))[0].text


def test_clipping_does_not_split_a_character():
    assert "]\néé\n[Cut short" in attached("éééé".encode(), budget=5)[0].text


def test_text_about_pdfs_is_not_a_pdf():
    assert not is_pdf(b"A PDF starts with %PDF-1.7")
