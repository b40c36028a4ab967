"""Routes, `kill`, `explain`, `usage` and shutting down, from the command line."""

import json
import signal
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.doubles import Turn
from tests.interfaces.cli.support import start_proxy
from tests.proxy.harness import hello
from tests.support import PATIENCE, eventually

pytestmark = pytest.mark.slow


def two_lanes(byline, lane):
    claude, gpt = lane("anthropic"), lane("openai")
    byline.configure(
        f'[routes.smart]\nmodels = ["{claude.name}", "{gpt.name}"]\n[budget]\nday = 50'
    )
    return claude, gpt


def test_the_agent_falls_back_and_its_byline_says_so(byline, lane):
    claude, gpt = two_lanes(byline, lane)
    claude.script.append(Turn(raw=(529, {}, "Overloaded")))
    gpt.script += [Turn("Hello."), Turn("Again.")]
    byline("use", "smart")
    printed = byline("run", "Hi").stdout
    assert "1 error" in printed
    assert f"it comes next in the route smart; {claude.name} failed (overloaded)" in printed
    assert [(row["model"], row["verdict"]) for row in byline.rows("explain")] == [
        (gpt.name, "taken"),
        (claude.name, "a last resort"),
    ]
    byline("revive", "anthropic")
    assert "reasoning" in byline.run("More", "--continue")["bylines"][0]["reason"]
    rows = byline.rows("usage", "--by", "lane,token")
    assert [(row["lane"], row["token"], row["calls"]) for row in rows] == [
        ("anthropic", None, 1),
        ("openai", None, 2),
    ]
    assert "$50.00" in byline("usage", "--since", "yesterday").stdout


def test_a_kill_cuts_another_process_and_lasts(byline, lane):
    claude, gpt = two_lanes(byline, lane)
    claude.script.append(Turn("Half", stall=True))
    running = byline.start("run", "Go", "--model", claude.name, may_fork=True)
    eventually(lambda: claude.requests)
    byline("kill", "Anthropic", "--reason", "key leaked")
    assert "switched off (anthropic: key leaked)" in running.communicate(timeout=PATIENCE)[1]
    assert claude.client_left.wait(PATIENCE)

    gpt.script.append(Turn("Hello."))
    assert (
        "since it is switched off" in byline.run("Hi", "--model", "smart")["bylines"][0]["reason"]
    )
    assert "key leaked" in byline("explain", "smart").stdout
    byline("revive", "anthropic")
    byline.env["BYLINE_DISABLE"] = "lane:openai, claude-opus-4-8"
    assert "set in BYLINE_DISABLE" in byline.run("Hi", "--model", "smart", status=1)["error"]
    assert len(claude.requests) == 1
    assert [(r["action"], r["reason"], r["in_force"]) for r in byline.rows("kill")] == [
        ("kill", "key leaked", False),
        ("revive", "", False),
    ]


def test_a_signal_lets_calls_finish_and_takes_no_more(byline, lane):
    claude, go_on = lane("anthropic"), threading.Event()
    claude.script.append(Turn("Whole.", before=lambda: go_on.wait(PATIENCE)))
    headers = {"x-api-key": byline("tokens", "create", "mine").stdout.strip()}
    proxy, port = start_proxy(byline)
    url, body = (
        f"http://127.0.0.1:{port}/v1/messages",
        json.dumps(hello("messages", claude.name)).encode(),
    )

    def ask():
        with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
            return reply.read()

    with ThreadPoolExecutor() as pool:
        under_way = pool.submit(ask)
        eventually(lambda: claude.requests)
        proxy.send_signal(signal.SIGTERM)
        assert json.loads(proxy.stderr.readline())["event"] == "draining"
        assert "refused" in str(pool.submit(ask).exception())
        go_on.set()
        assert b"Whole." in under_way.result()
    assert proxy.wait(PATIENCE) == 0


def test_kill_and_explain_go_by_the_settings_in_force(byline, lane):
    claude = lane("anthropic")
    byline.configure(f'[aliases]\nbest = "{claude.name}"\n[routes.smart]\nmodels = ["best"]')
    claude.script.append(Turn("Hello."))
    byline.run("Hi", "--model", "smart")
    byline.configure("[broken")
    assert f"That covers {claude.name}." in byline("kill", "best").stderr
    assert byline.rows("explain", "smart")[0]["verdict"] == "passed over"
    assert "covers no model" in byline("kill", "claude-opus").stderr


def test_a_budget_that_misses_its_token_is_pointed_out(byline, lane):
    lane("anthropic")
    byline.configure("[budgets.codex]\nday = 1")
    assert "no token in use" in byline("usage").stderr
    assert byline("connect", "codex").stderr == ""
    assert "do not apply to this one, codex-2" in byline("connect", "codex").stderr
