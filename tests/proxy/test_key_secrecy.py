import pytest
from yarl import URL

from byline.proxy.credentials import KeyScrubber
from byline.proxy.upstream import web_proxy


def test_a_key_is_scrubbed_wherever_the_bytes_are_parted():
    key = "sk-0123456789abcdef"
    data = f"sk-{key} and sk-0123 then {key}sk-".encode()
    for cut in range(len(data)):
        scrubber = KeyScrubber(key)
        passed = scrubber.feed(data[:cut]) + scrubber.feed(data[cut:]) + scrubber.flush()
        assert (passed, scrubber.found) == (b"sk-[key] and sk-0123 then [key]sk-", True)


def test_a_stand_in_key_does_not_mangle_replies():
    assert KeyScrubber("placeholder").feed(b"<input placeholder>") == b"<input placeholder>"


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("example.com", True), ("127.0.0.2", False), ("[::1]", False), ("localhost", False)],
)
def test_loopback_never_goes_through_a_web_proxy(monkeypatch, host, proxied):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "")
    assert bool(web_proxy(URL(f"http://{host}/"))) is proxied
