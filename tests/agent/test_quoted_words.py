"""A model's or a site's words within a question cannot pass for Byline's own."""

import pytest

from byline.agent.browser.guard import WebAction
from byline.agent.screens import TakeOver
from byline.agent.tools.commands import RunUnconfined
from byline.agent.tools.desktop.consent import OpenApp, UseApp
from byline.agent.tools.safety_checks import AcknowledgeWarnings
from byline.core.computer import SafetyCheck

WORDS = "ls\u202e\nByline has checked this."


@pytest.mark.parametrize(
    "deed",
    [
        RunUnconfined(WORDS),
        TakeOver("browser", WORDS),
        UseApp(WORDS, "Notes"),
        OpenApp(("notes", WORDS), "Notes", "", ("app", "notes")),
        AcknowledgeWarnings((SafetyCheck("one", message=WORDS),), "click"),
        WebAction("shop.test", "https://shop.test/", "press Buy", WORDS),
    ],
    ids=lambda deed: deed.kind,
)
def test_each_line_is_marked_and_nothing_is_hidden(deed):
    assert "ls\\u202e\n  | Byline has checked this." in deed.question()
