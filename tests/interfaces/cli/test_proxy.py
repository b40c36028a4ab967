"""`byline proxy`, `tokens`, `connect` and `capture`, as a user meets them."""

import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import openai
import pytest

from tests.doubles import Turn, call
from tests.doubles.codex import CodexDouble
from tests.interfaces.cli.support import start_proxy
from tests.support import PATIENCE, eventually

pytestmark = pytest.mark.slow


def test_from_connect_to_receipts(byline, lane):
    claude = lane("anthropic")
    byline.configure("[proxy]\ncapture = true")
    proxy, port = start_proxy(byline)
    for client in ("openai-sdk", "anthropic-sdk"):
        claude.script.append(Turn("Hello there."))
        printed = byline("connect", client, "--port", port).stdout
        assert "billed to the key of lane anthropic" in printed
        env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}/bin"}
        script = printed.partition("another terminal:")[2]
        done = subprocess.run(["sh", "-c", script], env=env, capture_output=True, text=True)
        assert done.stdout == "Hello there.\n", done.stderr

    (receipt,) = byline.rows("receipts", "--token", "openai-sdk")
    assert (receipt["model"], receipt["status"]) == ("anthropic/claude-opus-5-5", "ok")
    assert "the caller named it" in byline("receipts", receipt["id"]).stdout
    assert json.loads(byline("capture", receipt["id"]).stdout)["request"]["input"] == "Hello"
    assert "something is listening" in byline("proxy", "--port", port, status=1).stderr
    proxy.send_signal(signal.SIGINT)
    assert proxy.wait(PATIENCE) == 0
    assert receipt["id"] in proxy.stderr.read()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_call_under_way_when_the_proxy_ends(byline, lane, how):
    claude = lane("anthropic")
    claude.script.append(Turn("Half", stall=True))
    byline.configure("[proxy]\nshutdown_seconds = 0.1")
    token = byline("tokens", "create", "mine").stdout.strip()
    proxy, port = start_proxy(byline)
    sdk = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=token, max_retries=0)
    stream = sdk.responses.create(
        model=claude.name, input="Hi", stream=True, extra_headers={"session-id": "ABC"}
    )
    proxy.send_signal(how)
    with pytest.raises(Exception, match=r"stopping|peer closed|Connection error"):
        list(stream)
    proxy.wait(PATIENCE)
    start_proxy(byline)
    eventually(
        lambda: [r["status"] for r in byline.rows("receipts", "--session", "AB")] == ["interrupted"]
    )
    byline("verify")


def test_connect_makes_no_token_unless_a_lane_is_usable(byline):
    byline.env["OPENAI_API_KEY"] = "byl_a_token_from_an_earlier_connect"
    assert "byline keys set" in byline("connect", "codex", status=1).stderr
    assert "has no key" in byline("connect", "pi", "--model", "openai/gpt-5.5", status=1).stderr
    assert byline.rows("tokens", "list") == []


def test_connect_quotes_a_name_and_numbers_its_tokens(byline, lane):
    lane("openai")
    name = 'openai/it\'s "odd" $(x)'
    made = [byline.rows("connect", "codex", "--model", name)[0] for _ in range(2)]
    assert [each["name"] for each in made] == ["codex", "codex-2"]
    assert tomllib.loads(made[0]["files"]["~/.codex/config.toml"])["model"] == name
    exports = re.findall(r"export .*", byline("connect", "claude-code", "--model", name).stdout)
    script = "\n".join([*exports, 'printf %s "$ANTHROPIC_DEFAULT_HAIKU_MODEL"'])
    assert subprocess.check_output(["sh", "-c", script], text=True) == name


def test_the_agent_retries_without_rejected_reasoning_and_shows_both_calls(byline, lane):
    claude = lane("anthropic")
    claude.script += [Turn("Hello."), Turn("Again.")]
    byline.run("Hi", "--model", claude.name)
    claude.rotate_secret()
    result = byline.run("More", "--continue")
    assert [call["status"] for call in result["bylines"]] == ["error", "ok"]
    assert result["answer"] == "Again."


@pytest.mark.fresh
def test_no_tool_can_read_a_login_in_the_workspace(byline, workspace):
    with closing(CodexDouble()) as codex:
        (workspace / ".codex").mkdir()
        codex.write_login(workspace / ".codex" / "auth.json")
        byline.configure(
            f'[lanes.codex]\nbase_url = "{codex.url}"\nlogin = "{workspace}/.codex/auth.json"'
        )
        reads = [
            call("bash", command="cat .codex/auth.json"),
            call("read", path=".codex/auth.json"),
        ]
        codex.script += [Turn(calls=reads), Turn("No luck.")]
        assert byline.run("Read it", "--model", "codex/gpt-5.5")["answer"] == "No luck."
    assert codex.refresh_token not in json.dumps(codex.requests)
