"""The Codex lane's ChatGPT login."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.doubles import Turn, call
from tests.proxy.harness import Gateway, hello
from tests.proxy.sdks import ChatTalk


@pytest.fixture
def codex(bare_gateway):
    return bare_gateway.lane("codex")


@pytest.mark.slow
def test_one_refresh_serves_every_waiter_in_every_proxy(bare_gateway, codex, home):
    codex.write_login(codex.login, codex.token(lasts=-5))
    codex.script += [Turn("Hi")] * 8
    with closing(Gateway(home, bare_gateway.token)) as second, ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(
                lambda g: g.send("chat", hello("chat", codex.name)), [bare_gateway, second] * 4
            )
        )
    assert [answer.status for answer in answers] == [200] * 8
    assert (codex.refreshes, codex.rejections) == (1, [])
    saved = json.loads(codex.login.read_text())
    assert (saved["tokens"]["refresh_token"], saved["auth_mode"]) == (
        codex.refresh_token,
        "chatgpt",
    )
    assert codex.login.stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_a_token_that_is_turned_down_is_refreshed_and_reasoning_survives(bare_gateway, codex):
    codex.script += [Turn(calls=[call("weather")]), Turn("Sunny.")]
    talk = ChatTalk(bare_gateway)
    talk.ask(codex.name)
    talk.answer()
    stale, codex.key = codex.key, "withdrawn"
    assert talk.ask(codex.name).text == "Sunny."
    assert codex.returned[-1] == codex.issued[:1]
    assert [receipt.status for receipt in bare_gateway.receipts()] == ["ok", "error", "ok"]
    assert stale not in str(bare_gateway.receipts())


@pytest.mark.slow
def test_a_refresh_that_fails_says_what_to_do_and_leaves_the_file(bare_gateway, codex):
    codex.write_login(codex.login, codex.token(lasts=-5))
    before, codex.refresh_token = codex.login.read_text(), "used by somebody else"
    answer = bare_gateway.send("chat", hello("chat", codex.name))
    assert (answer.status, "codex login" in answer.text) == (401, True)
    assert codex.login.read_text() == before


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: path.unlink(), "there is no file"),
        (
            lambda path: path.write_text('{"OPENAI_API_KEY": "sk-secret"}'),
            "does not hold a ChatGPT login",
        ),
        (lambda path: path.chmod(0o644), "chmod 600"),
    ],
)
def test_a_file_that_will_not_do(bare_gateway, codex, spoil, said):
    spoil(codex.login)
    answer = bare_gateway.send("chat", hello("chat", codex.name))
    assert said in answer.text
    assert "sk-secret" not in answer.text


def test_what_the_back_end_refuses_is_left_out_and_its_turn_state_is_echoed(bare_gateway, codex):
    ended = 'data: {"type": "response.completed", "response": {}}\n\n'
    codex.script.append(Turn(raw=(200, {"x-codex-turn-state": "next"}, ended)))
    body = {"model": codex.name, "input": "Hello", "max_output_tokens": 100, "store": True}
    answer = bare_gateway.send("responses", body, {"x-codex-turn-state": "this"})
    assert (codex.headers[0]["x-codex-turn-state"], answer.headers["x-codex-turn-state"]) == (
        "this",
        "next",
    )
    assert bare_gateway.noted("left out max_output_tokens")
    assert bare_gateway.noted("turned store off")
