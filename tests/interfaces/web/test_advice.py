"""The page does not send its user to a command or a file for what it can do itself."""

import pytest

from tests.doubles import refusal
from tests.support import eventually

pytestmark = pytest.mark.slow


def test_keys_and_failures_are_mended_on_the_page(byline, daemon, model, signed_in):
    client = signed_in()
    model.script = [refusal(401, "Bad key"), refusal(404, "No such model")]
    for words in ("Check its key.", "No such model"):
        session = daemon.begin("Hi")
        eventually(lambda words=words: words in client.get("/inbox").text)
        assert "`byline " in str(daemon.get(f"/sessions/{session}/turn")["error"])
        for path in (f"/c/{session}", "/inbox"):
            shown = client.get(path).text
            assert words in shown and "<code>byline " not in shown

    for path, fields, lane in (
        ("/welcome/provider", {"model": "anthropic/claude-haiku-4-5"}, "anthropic"),
        ("/control/key", {"lane": "openai"}, "openai"),
    ):
        shown = client.post(path, data=fields | {"key": "sk-1"}, follow_redirects=True).text
        assert f"/control/lanes/{lane}?ask=1" in shown and "byline doctor" not in shown
    assert "Stored the key" not in client.get("/?stored=nobody").raise_for_status().text

    for path, words in (("chat/x", "Control, Lanes"), ("nonsense", "the Catalogue")):
        said = client.post("/control/default", data={"model": path}).text
        assert words in said and "config.toml" not in said and "byline models" not in said
