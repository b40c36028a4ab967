"""After a key is stored on the page, the command that tries it is shown."""

import pytest

pytestmark = pytest.mark.slow


def test_a_stored_key_is_followed_by_the_command(signed_in):
    client = signed_in()
    fields = {"model": "anthropic/claude-haiku-4-5", "key": "sk-1"}
    welcomed = client.post("/welcome/provider", data=fields, follow_redirects=True)
    assert "byline doctor --live anthropic/claude-haiku-4-5" in welcomed.text
    fields = {"lane": "openai", "key": "sk-2"}
    stored = client.post("/control/key", data=fields, follow_redirects=True)
    assert "byline doctor --live openai/gpt-" in stored.text
    for path in ("/", "/control", "/control?stored=x;rm"):
        assert "doctor --live" not in client.get(path).raise_for_status().text
