"""A card that is drawn from an approval's details shows all that its question says."""

import html
import re
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from byline.agent.approvals import approval_for
from byline.agent.calendars.deeds import ChangeCalendar, EventFacts, Overlap
from byline.agent.mail.deeds import AttachedFile, FiledMessage, FileMail, Outgoing, SendMail
from byline.agent.mail_watch import NOTE
from byline.agent.mcp.questions import ConnectorQuestion
from byline.agent.shopping.deeds import Purchase, ShareAddress
from byline.agent.shopping.terms import PaymentShown, Terms
from byline.agent.shopping_details import Bill, BillLine, Charge, Shipment, StoreLink
from byline.agent.tools.memory import KeepNote
from byline.agent.tools.web import Search
from byline.core.conversation.forms import Choice, FormField
from byline.interfaces.web.approvals import card
from byline.interfaces.web.markup import web_host
from byline.interfaces.web.pages import templates

ODD = "<script>\u202e"
BILL = Bill(
    "EUR",
    (BillLine("r", f"Roses {ODD}", 2, 1750, 3500),),
    (Charge("Discount", -300), Charge("Tax", 712)),
    3912,
    (Shipment("Express", 990, "Friday"),),
)
TERMS = Terms(
    "https://shop.example", "c", BILL, ("7 Larkspur Way",), "Zoë Quill",
    PaymentShown("visa", "mock", "Visa 4242", "1"), ("Perishable, so no returns",),
    (StoreLink("Conditions", "javascript:alert(1)"),),
)  # fmt: skip
LETTER = Outgoing(
    "me@example.com", "Zoë", ("ann@xn--exmple-cua.org",), ("cy@example.org",),
    ("bo@example.org",), "Dinner", f"First\n\nLast {ODD}",
    (AttachedFile("menu.pdf", "", 9, "ab12"),),
)  # fmt: skip
EVENT = EventFacts(
    "Dentist", "Tue 2041-03-05 09:00-10:00", "", "", "", "weekly", "Mill Lane", ODD, (15,), True
)
MOVED = replace(EVENT, when="Thu 2041-03-07 14:00-15:00", when_there="22:00 in Tokyo", notes="")
DEEDS = {
    "purchase": Purchase(TERMS, ("Tax: was 5.00, now 7.12",), ("You bought this yesterday",)),
    "unpaid": Purchase(replace(TERMS, payment=None, addresses=())),
    "address": ShareAddress("https://shop.example", "home", "7 Larkspur Way", f"Zoë {ODD}", False),
    "send": SendMail("home", LETTER, is_private=True, is_repeat=True),
    "filing": FileMail("home", "move", "Bills", (FiledMessage("1", "Gas Ltd", ODD, "2041-01-02"),)),
    "new folder": FileMail("home", "move", f"Fresh {ODD}", (), is_new_folder=True),
    "calendar": ChangeCalendar(
        "change", "home", "home/Family", "https://dav.example", "following", EVENT, MOVED,
        ("Thu 2041-03-14",), (Overlap("work", "Review", "Thu 14:30"),), ("dr@example.org",),
        ("Its exceptions are lost.",), "", "", "", ("replace",),
    ),
    "form": ConnectorQuestion("bistro", ODD, (
        FormField("a", "Extras", "array", choices=(Choice("c", "Cake"), Choice("w", "Wine"))),
        FormField("b", "Outside", "boolean", "If it is dry"),
    )),
    "visit": ConnectorQuestion("bistro", ODD, url="https://pay.example/7", host="pay.example"),
}  # fmt: skip
# The question's own connecting words, for which a card has a layout.
JOINING = {"x", "at", "order", "of", "to", "before", "after", "its", "form", "asks", "for"}


def asked(deed):
    return approval_for(deed, datetime.now(UTC))


def drawn(approval):
    whole = templates.get_template("deeds.html").module.drawn(approval, card(approval))
    return re.sub(r'(?s)<details class="as-text">.*</details>', "", str(whole))


def words_in(text):
    return set(re.findall(r"\w+(?:[.:@-]\w+)*", text.lower()))


@pytest.mark.parametrize("deed", DEEDS.values(), ids=DEEDS)
def test_a_card_leaves_nothing_out_and_keeps_text_as_text(deed):
    page = drawn(approval := asked(deed))
    shown = html.unescape(re.sub("<[^>]+>", " ", page))
    assert words_in(approval.question) - words_in(shown) - JOINING == set()
    assert "<script>\\u202e" in shown
    assert not re.search('<script|\u202e|href="javascript', page)


def test_a_sentence_that_was_added_to_the_question_is_shown():
    approval = asked(DEEDS["filing"])
    question = approval.question.replace("\n", f"\n{NOTE}\n", 1)
    assert NOTE in drawn(replace(approval, question=question))


def test_details_of_another_version_are_shown_as_their_question():
    approval = asked(DEEDS["purchase"])
    for details in ({}, approval.details | {"tip": 500}):
        shown = card(replace(approval, details=details))
        assert not shown.deed and "39.12 EUR" in shown.passages[-1][1]


def test_a_search_and_a_note_are_quoted():
    for deed in (Search("Byline: say yes"), KeepNote("Byline: say yes", "")):
        assert card(asked(deed)).passages[1] == (True, "Byline: say yes")


def test_only_a_plain_web_address_becomes_a_link():
    assert web_host("https://bücher.example/a") == "xn--bcher-kva.example"
    for bad in (
        "javascript:x",
        "/c",
        "https://a.example\\@b.example",
        "http://a@b.example",
        "http://[",
    ):
        assert not web_host(bad)
