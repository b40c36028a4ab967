from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.doubles.telegram import Telegram
from tests.doubles.webhook import Receiver

pytestmark = pytest.mark.slow


def test_channels_are_added_paired_tested_and_removed(byline, visit, look):
    def add(kind, fields):
        page.locator("summary", has_text=kind).click()
        form = page.get_by_role("form", name=kind)
        for label, text in fields.items():
            form.get_by_label(label, exact=True).fill(text)
        form.get_by_role("button", name="Add").click()
        return form

    with closing(Telegram()) as telegram, closing(Receiver()) as hook:
        page = visit("/control/channels")
        look("channels-empty", only_picture=True)
        form = add("Telegram", {"The bot's token": "1:wrong", "Bot API server": telegram.url})
        expect(page.get_by_role("alert")).to_contain_text("does not accept the bot's token")
        assert "Failed to load" in page.errors.pop()
        look("channels-adding", only_picture=True)
        form.get_by_label("The bot's token").fill(telegram.token)
        page.keyboard.press("Enter")
        code = page.locator(".pairing-code").inner_text()
        link = page.get_by_role("link", name="Open the chat")
        assert link.get_attribute("href") == f"https://t.me/byline_test_bot?start={code}"
        look("channels-pairing")
        telegram.write(f"/start {code}")
        expect(page.locator(".channels")).to_contain_text("paired with Ann")
        expect(link).to_have_count(0)

        add("A webhook", {"Address": hook.url})
        expect(page.locator(".signing-secret")).to_contain_text("whsec_")
        look("channels-secret", only_picture=True)
        hook.status = 404
        page.get_by_label("Test webhook").click()
        expect(page.get_by_role("status").last).to_contain_text("nothing at that address")
        page.get_by_label("Test telegram").click()
        expect(page.locator(".outcome")).to_have_text("A test message was sent.")
        expect(page.locator("[data-channel=webhook] .tag")).to_have_text("Failing")
        assert "This is a test" in telegram.sent[-1]["text"]
        look("channels", only_picture=True)
        for secret in ("zq-secret", "whsec_", telegram.token):
            assert secret not in page.content() + byline.home.config.read_text()

        with page.expect_navigation():
            page.get_by_label("Remove webhook").click()
            page.get_by_role("dialog").locator(".primary").click()
        page.get_by_role("link", name="What it was sent").click()
        expect(page.locator(".results")).to_contain_text("This is a test")
        look("channels-sent", only_picture=True)
        assert "webhook" not in byline.home.config.read_text()
