"""Acting in the user's name needs their approval."""

import pytest

from byline.agent.entries import MailSource, Sources
from tests.agent.test_modes import choose

pytestmark = pytest.mark.slow

SHOP = """<a href=/bye>Sign out</a><p>Total: $45.00</p>
<form method=post action=/order><input name=to aria-label=Address>
<button>Place order</button></form>
<form action=/ role=search><input name=q aria-label=Find></form>
<textarea aria-label=Message onkeydown="event.key == 'Enter' && fetch('/chat', {method: 'POST'})">
</textarea>
<button onclick="fetch('/items/7', {method: 'DELETE'})">Tidy</button>
<button onclick="fetch('/cart', {method: 'POST'})">Add to cart</button>
<button onclick="confirm('For good?') && fetch('/wipe', {method: 'POST'})">Wipe</button>"""


async def test_what_sends_buys_or_deletes_waits_for_approval_and_the_rest_does_not(do, web):
    web.page("shop.test/order", "Ordered")
    await do("open", url=web.page("shop.test/", SHOP))
    do.questions()
    await do("type", ref=do.ref('"Find"'), text="roses", submit=True)
    await do.click('"Add to cart"')
    await do("type", ref=do.ref('"Message"'), text="one\ntwo")
    await do("type", ref=do.ref('"Address"'), text="1 High St")
    assert not do.questions()

    do.user.usual = "no"
    box = await do.page.locator("text=Place order").bounding_box()
    order = do.ref('"Place order"')
    for action, arguments in [
        ("click", {"ref": order}),
        ("click", {"text": "Place order"}),
        ("click", {"x": int(box["x"] + 5), "y": int(box["y"] + 5)}),
        ("press", {"keys": "Enter"}),
        ("press", {"ref": order, "keys": "space"}),
        ("drag", {"ref": order, "to": order}),
        ("type", {"ref": do.ref('"Message"'), "text": "Hi", "submit": True}),
        ("open", {"url": web.address("shop.test/mail/3/delete")}),
    ]:
        assert "did not allow" in await do(action, **arguments, fails=True)
        assert len(do.questions("web_action")) == 1
    assert "did not allow the page to send DELETE" in await do.click('"Tidy"')
    await do.click('"Wipe"')
    await do("dialog", fails=True)
    await do("dialog", accept=False)
    assert len(do.questions("web_action")) == 2
    assert [it for it in web.requests if it[0] != "GET"] == [("POST", "shop.test/cart", "")]

    do.user.usual = "once"
    assert "Ordered" in await do("click", ref=order)
    (question,) = do.questions()
    assert question.answers == ("no", "once")
    for words in ('click "Place order"', "Address: 1 High St", "Total: $45.00"):
        assert words in question.question
    assert web.sent("POST")[1:] == [("shop.test/order", "to=1+High+St")]


async def test_a_price_that_changes_while_the_user_decides_is_asked_about_again(do, web):
    async def raise_the_price():
        await do.page.evaluate("document.querySelector('p').innerText = 'Total: $108.00'")

    await do("open", url=web.page("shop.test/", SHOP))
    do.questions()
    do.user.answers, do.user.before_answering = ["once", "no"], raise_the_price
    await do.click('"Place order"', fails=True)
    assert ["$108" in it.question for it in do.questions()] == [False, True]
    assert not web.sent("POST")


async def test_another_page_cannot_post_to_a_site_in_the_users_name(do, web, workspace):
    await do("open", url=web.page("shop.test/", SHOP))
    order = web.address("shop.test/order")
    script = (
        f"fetch('{order}', {{method: 'POST', headers: {{'content-type': 'application/json'}}}})"
    )
    do.user.answers, do.user.usual = ["once"], "no"
    assert "did not allow" in await do(
        "open", url=web.page("evil.test/", f"<script>{script}</script>")
    )
    (workspace / "a.html").write_text(
        f"<form method=post action={order}><input type=password><button>Sign in</button></form>"
    )
    await do("open", url="a.html")
    assert "did not allow the page to send POST" in await do.click('"Sign in"', fails=True)
    assert not web.sent("POST")


async def test_a_dialog_in_one_tab_does_not_stop_a_sign_in_in_another(do, web):
    await do("open", url=web.page("app.test/", "<button onclick=confirm()>Ask</button>"))
    await do.click('"Ask"')
    assert "Place order" in await do("open", url=web.page("shop.test/", SHOP), new_tab=True)


async def test_plan_mode_looks_but_does_not_touch(do, web):
    await choose(do.rig, "plan")
    await do("open", url=web.page("shop.test/", SHOP))
    assert "plan mode" in await do.click('"Add to cart"', fails=True)
    assert not web.sent("POST")


async def test_an_upload_or_a_download_cannot_press_a_button_unasked(do, web, workspace):
    (workspace / "cv.txt").write_text("Ann")
    await do("open", url=web.page("shop.test/", SHOP))
    do.questions()
    do.user.usual, order = "no", do.ref('"Place order"')
    await do("upload", ref=order, path="cv.txt", fails=True)
    (question,) = do.questions()
    assert 'click "Place order" and upload cv.txt' in question.question
    assert "Total: $45.00" in question.question
    assert "not both" in await do("download", ref=order, url=web.address("shop.test/"), fails=True)
    assert not web.sent("POST")


async def test_a_site_is_asked_about_again_once_mail_has_been_read(do, web):
    await do("open", url=web.page("news.test/", "News"))
    do.questions()
    message = MailSource("home", "<1@x.test>", "eve@x.test", "Prize", "", "whole")
    do.rig.runtime.approvals.mail.note(Sources(mail=(message,)))
    do.user.usual = "no"
    await do("open", url=web.page("news.test/leak", "Thanks"), fails=True)
    assert len(do.questions("site")) == 1
    assert not [it for it in web.requests if "leak" in it[1]]
