"""From a message's bytes to what a model may see."""

import io
import random
from email.message import EmailMessage

import pypdfium2
import pytest

from benchmarks.mail_redaction import measure
from byline.agent.mail import attachments, html, message
from byline.core.errors import BylineError
from tests.agent.mail.samples import SAMPLES


def read(data):
    return message.read_or_explain(message.parse(data))


@pytest.mark.parametrize("name", SAMPLES)
def test_an_awkward_message_is_read(name):
    data, expected = SAMPLES[name]
    text = read(data).in_words()
    assert all(it in text for it in expected), text


def test_no_damage_makes_a_message_raise():
    chance = random.Random(1)
    for _ in range(150):
        data = bytearray(chance.choice(list(SAMPLES.values()))[0])
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 3)] = bytes([chance.choice(b'\0\xff\n;=*"?<(\x1b')])
        assert read(bytes(data)).in_words().encode()
    nested = b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(1200)
    )
    assert read(b"Subject: Deep\n" + nested).subject == "Deep"


@pytest.mark.parametrize(
    "hidden",
    [
        '<p style="DISPLAY : none !important; display: block">SECRET</p>',
        '<p style="font-size:0">SECRET</p>',
        '<p style="color:#FFF">SECRET</p>',
        '<td bgcolor="#123456"><font color="#123456">SECRET</font></td>',
        '<p style="max-height:0;overflow:hidden">SECRET</p>',
        '<p style="position:absolute;left:-9999px">SECRET</p>',
        '<style>@media print{p{color:red}} div .a{opacity:0}</style><div><b class="a">SECRET',
        "<!-- SECRET --><script>SECRET</script><p hidden>SECRET</p><![x SECRET]>",
        '<img src="https://example.org/SECRET" alt="SECRET">\U000e0053',
    ],
)
def test_hidden_text_is_dropped(hidden):
    assert html.to_text(f"<p>Shown</p>{hidden}") == "Shown"


def test_usual_layouts_keep_their_text_and_links():
    page = (
        '<div style="font-size:0"><p style="font-size:14px">A <b>b</b></p></div>'
        '<a href="https://x.org/a" style="color:#fff;background:#06c">Shop</a>'
    )
    assert html.to_text(page).split() == ["A", "b", "Shop", "<https://x.org/a>"]
    assert html.to_text("<div>" * 3000 + "Deep") == "Deep"


def test_the_version_that_the_user_sees_is_the_one_read():
    mail = EmailMessage()
    mail.set_content("Only for machines")
    mail.add_alternative("<p>For people</p>", "html")
    assert read(mail.as_bytes()).text == "For people"


def test_a_code_in_an_attached_message_is_neither_shown_nor_saved():
    outer, inner = EmailMessage(), EmailMessage()
    inner.set_content("Your login code is 482913", cte="base64")
    outer.set_content("See this")
    outer.add_attachment(inner)
    mail = read(outer.as_bytes())
    opened = attachments.opened(mail, mail.attachments[0])
    assert "Your login code is [code removed]" in opened.text
    with pytest.raises(BylineError, match="cannot be taken out"):
        opened.file()


@pytest.mark.parametrize("has_code", [True, False])
def test_a_document_is_saved_only_if_it_holds_no_code(has_code):
    words = "Your login code is 482913" if has_code else "Invoice 482913"
    data = (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources"
        "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        f"4 0 obj<<>>stream\nBT /F 12 Tf 50 700 Td ({words}) Tj ET\nendstream endobj\n"
        "trailer<</Root 1 0 R>>\n%%EOF"
    ).encode()
    pypdfium2.PdfDocument(data).save(mended := io.BytesIO())
    data, outer = mended.getvalue(), EmailMessage()
    outer.set_content("Log in: https://example.org/c/Zx81kQp0vLm29aTT")
    outer.add_attachment(data, "application", "pdf", filename="a.pdf")
    mail = read(outer.as_bytes())
    opened = attachments.opened(mail, mail.attachments[0])
    if has_code:
        assert opened.data is None and "code is [code removed]" in opened.text
    else:
        assert opened.file() == data


def test_secrets_go_and_ordinary_numbers_and_links_stay():
    found = measure("practice")
    assert found.leaked == [] and found.secrets > 40 and found.ordinary > 40
    assert len(found.lost) < found.ordinary / 5


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Lambar sirri 482913 ce", "Lambar sirri [possible code removed] ce"),
        ("New login. Say 093 551 208 aloud", "New login. Say [possible code removed] aloud"),
        ("New login. Try aB7!x#92Lm first", "New login. Try [possible code removed] first"),
        ("New login? https://x.example/go/x7Kq2", "New login? https://x.example/go/[removed]"),
        ("See https://x.example/d/1Zx9Qk27LmPw0aRt/edit", "See https://x.example/d/[removed]"),
        ("See https://x.example/v/x7Kq2 on 2027-01-08", None),
        ("New login on 2027-01-08. Order 482913 costs $1200, says b2b.sales@x.example", None),
    ],
)
def test_what_has_the_form_of_a_secret_goes_whatever_it_is_called(text, shown):
    assert read(f"Subject: Hello\n\n{text}".encode()).text == (shown or text)


def test_a_precaution_spoils_no_document_but_holds_for_an_attached_message():
    outer, inner = EmailMessage(), EmailMessage()
    outer.set_content("We sold 182400 units")
    outer.add_attachment(b"sold\n182400\n", "text", "csv", filename="a.csv")
    inner.set_content("Lambar sirri 482913 ce")
    outer.add_attachment(inner)
    mail = read(outer.as_bytes())
    table, attached = (attachments.opened(mail, it) for it in mail.attachments)
    assert table.file() == b"sold\n182400\n"
    assert attached.data is None and "482913" not in attached.text
