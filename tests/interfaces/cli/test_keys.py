import json

import pytest

from tests.doubles import ONE_OF_EACH_DIALECT, Turn, bash, call
from tests.key_pieces import pieces_of_key_in, stream_in_fours

pytestmark = pytest.mark.slow


def everything_kept(byline):
    files = [
        path
        for path in byline.home.root.rglob("*")
        if path.is_file() and "keys" not in path.parts[-2:]
    ]
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


def test_set_list_and_remove(byline):
    byline.env["OPENAI_API_KEY"] = "sk-from-the-environment"
    byline("keys", "set", "Anthropic", input="\ufeffsk-stored\r\n")
    path = byline.home.keys / "anthropic"
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("sk-stored\n", 0o600)
    assert byline.rows("keys", "list") == [
        {"lane": "anthropic", "source": str(path)},
        {"lane": "openai", "source": "OPENAI_API_KEY"},
    ]
    byline("keys", "remove", "anthropic")
    assert not path.exists()


def test_mistakes_store_nothing_and_echo_no_key(byline):
    for arguments, typed in (
        (["openai", "sk-oops"], ""),
        (["sk-oops"], "x"),
        (["openai"], "sk-oops\nmore"),
        (["../x"], "x"),
    ):
        assert "sk-oops" not in byline("keys", "set", *arguments, input=typed, status=2).stderr
    byline("keys", "remove", "../config.toml", status=2)
    assert byline.rows("keys", "list") == []


def test_a_key_file_that_others_can_read_is_not_used(byline, lane):
    double = lane()
    byline("keys", "set", "anthropic", input=double.key)
    (byline.home.keys / "anthropic").chmod(0o644)
    assert "chmod 600" in byline.run("Go", "--model", double.name, status=1)["error"]


def test_a_vendors_variable_is_not_sent_to_another_host(byline, lane):
    double = lane("openai")
    byline.env["OPENAI_API_KEY"] = double.key
    byline.configure(f'[lanes.reseller]\nkind = "openai"\nbase_url = "{double.url}"')
    assert "has no key" in byline.run("Go", "--model", "reseller/gpt-5.5", status=1)["error"]


def test_a_key_that_the_provider_echoes_goes_no_further(byline, lane):
    double = lane("openai")
    wrong = byline.env[double.variable] = "sk-wrong-0123456789"
    done = byline("run", "Go", "--model", double.name, status=1)
    assert "Incorrect API key provided: [key]" in done.stderr
    assert wrong not in done.stdout + done.stderr + everything_kept(byline)


@pytest.mark.fresh  # Or the key would not be in /proc to be found.
def test_no_tool_can_read_a_key(byline, lane, tmp_path):
    double, stored = lane(), "sk-stored-0123456789"
    byline("keys", "set", "openai", input=stored)
    path = byline.home.keys / "openai"
    double.script = [
        bash("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' ' '"),
        bash(f"cat {path} /proc/[0-9]*/root{path}; grep -r sk-stored-0 ."),
        Turn(calls=[call("read", path=str(path)), call("read", path="/proc/self/environ")]),
        Turn("Nothing."),
    ]
    byline.run("Go", "--model", double.name, "--workspace", tmp_path)  # It holds BYLINE_HOME.
    seen = json.dumps(double.requests) + everything_kept(byline)
    assert "HOME=/sandbox/home" in seen
    assert stored not in seen
    assert double.key not in seen


def test_a_key_inside_an_answer_is_taken_out_and_that_is_said(byline, lane):
    double = lane(settings="stream = false")
    double.script = [Turn(f"It is {double.key}.")]
    report = byline.run("Go", "--model", double.name)
    assert report["answer"] == "It is [key]."
    assert byline.rows("receipts")[0]["changes"] == ["took the lane's key out of the reply"]


@pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
def test_a_key_in_pieces_reaches_no_terminal_store_or_tool(
    byline, lane, workspace, monkeypatch, kind
):
    stream_in_fours(monkeypatch)
    double = lane(kind)
    byline.without_retries()
    said = f"It is {double.key}."
    double.script = [
        Turn(said, [call("write", path="note", content=said)], thinking=said),
        Turn(f"Again: {double.key[:-3]}", cut=True),
    ]
    done = byline("run", "Go", "--model", double.name, status=1)
    assert (workspace / "note").read_text() == "It is [key]."
    assert "Again: [key]" in everything_kept(byline)
    assert not pieces_of_key_in(done.stdout + done.stderr + everything_kept(byline), double.key)
