import json

import pytest
from yarl import URL

from byline.proxy.upstream import web_proxy
from tests.commands import command
from tests.doubles import DOUBLES, ONE_OF_EACH_DIALECT, Turn, call
from tests.key_pieces import pieces_of_key_in, stream_in_fours
from tests.proxy.harness import every_client, hello
from tests.proxy.sdks import TALKS

every_lane = pytest.mark.parametrize("kind", [*ONE_OF_EACH_DIALECT, "openrouter", "codex"])


def everything_stored(gateway, *tables):
    rows = [gateway.sql(f"SELECT * FROM {table}") for table in tables]
    assert all(rows)
    return str(rows)


@pytest.mark.slow
@pytest.mark.parametrize("kind", DOUBLES)
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("sdk", TALKS)
def test_a_key_in_pieces_reaches_no_sdk(gateway, monkeypatch, sdk, stream, kind):
    stream_in_fours(monkeypatch)
    double, talk = gateway.lanes[kind], TALKS[sdk](gateway, stream)
    calls = [call("weather", city=double.key), call("weather", city=f"at {double.key}")]
    double.script += [Turn(f"It is {double.key}.", calls, f"Hm, {double.key}"), Turn("Sunny.")]

    heard = talk.ask(double.name)

    assert heard.text == "It is [key]."
    assert heard.calls == [("weather", {"city": "[key]"}), ("weather", {"city": "at [key]"})]
    assert not pieces_of_key_in(str(talk.history), double.key)
    assert gateway.noted("took the lane's key out of the reply")
    talk.answer()
    assert talk.ask(double.name).text == "Sunny."  # Though a signature covered the key.


@every_lane
@every_client
@pytest.mark.parametrize("ending", ["cut", "truncated"])
def test_a_stream_that_ends_inside_the_key_gives_none_of_it(
    gateway, monkeypatch, dialect, kind, ending
):
    stream_in_fours(monkeypatch)
    double = gateway.lanes[kind]
    double.script.append(Turn(f"It is {double.key[:-3]}", **{ending: True}))
    answer = gateway.send(dialect, hello(dialect, double.name, stream=True))
    assert "[key]" in answer.text
    assert not pieces_of_key_in(answer.text, double.key)


@every_lane
def test_a_key_in_pieces_is_in_no_capture_or_recorded_turn(bare_gateway, home, monkeypatch, kind):
    stream_in_fours(monkeypatch)
    double = bare_gateway.lane(kind)
    bare_gateway.configure("[proxy]\ncapture = true")
    command(home, "consent", "on")
    said = f"It is {double.key}."
    double.script.append(Turn(said, [call("weather", city=said)], said))
    bare_gateway.send("chat", hello("chat", double.name, stream=True))
    assert bare_gateway.receipt.status == "ok"
    assert "It is [key]." in everything_stored(bare_gateway, "captures")
    stored = everything_stored(bare_gateway, "captures", "turns", "ledger")
    assert not pieces_of_key_in(stored, double.key)


def test_an_error_that_is_cut_inside_the_key_gives_none_of_it(gateway):
    double = gateway.lanes["moonshot"]
    double.script.append(Turn(raw=(500, {}, json.dumps({"error": double.key})[:-5])))
    answer = gateway.send("chat", hello("chat", double.name))
    assert "[key]" in answer.text
    assert not pieces_of_key_in(answer.text, double.key)


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("example.com", True), ("127.0.0.2", False), ("[::1]", False), ("localhost", False)],
)
def test_loopback_never_goes_through_a_web_proxy(monkeypatch, host, proxied):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "")
    assert bool(web_proxy(URL(f"http://{host}/"))) is proxied


@pytest.mark.parametrize(
    ("host", "proxied"),
    [
        ("10.1.2.3:8000", False), ("11.1.2.3:8000", True), ("[fd00::1]", False),
        ("gpu.corp.test", False), ("notcorp.test", True), ("gpu:8000", False), ("gpu:8001", True),
    ],
)  # fmt: skip
def test_a_lane_in_no_proxy_is_kept_from_the_web_proxy(monkeypatch, request, host, proxied):
    request.addfinalizer(web_proxy.cache_clear)
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8, fd00::/8,.corp.test,gpu:8000")
    assert bool(web_proxy(URL(f"http://{host}/v1"))) is proxied
