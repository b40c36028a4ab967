"""Tokens, names, sessions, and requests that are wrong or too large."""

import gzip
import json
import zlib
from contextlib import closing

import anthropic
import openai
import pytest

from byline.store.access.tokens import create_token, revoke_token
from tests.doubles import Turn
from tests.proxy.harness import PATHS, Gateway, every_client, hello

MB = 2**20


@pytest.mark.parametrize("path", [*PATHS.values(), "/v1/messages/count_tokens", "/v1/models"])
@pytest.mark.parametrize("token", ["", "Bearer ", "Bearer byl_wrong", "Bearer \xff"])
def test_nothing_is_served_without_a_token(gateway, path, token):
    claude = gateway.lanes["anthropic"]
    method = "GET" if path == "/v1/models" else "POST"
    answer = gateway.send(path, hello("messages", claude.name), {"authorization": token}, method)
    assert (answer.status, claude.requests) == (401, [])
    assert "byline tokens create" in answer.json["error"]["message"]


def test_health_needs_no_token_and_the_agents_route_is_not_here(gateway):
    assert gateway.send("/healthz", None, {"authorization": ""}, "GET").json["status"] == "ok"
    assert gateway.send("/call", {}).status == 404


def test_a_revoked_token_stops_at_once(bare_gateway):
    assert bare_gateway.send("/v1/models", method="GET").status == 200
    revoke_token(bare_gateway.database, "tester")
    assert bare_gateway.send("/v1/models", method="GET").status == 401


@pytest.mark.slow
def test_a_first_party_token_reaches_no_other_lane(bare_gateway):
    gateway = bare_gateway
    mine, theirs = gateway.lane("moonshot", "mine", "first_party = true"), gateway.lane("moonshot")
    gateway.configure(f'default = "{theirs.name}"\n[aliases]\nsly = "{theirs.name}"')
    gateway.token = create_token(gateway.database, "private", first_party=True)
    for name in (theirs.name, "sly", "default"):
        assert gateway.send("chat", hello("chat", name)).status == 403
        assert (gateway.receipt.status, gateway.receipt.token) == ("refused", "private")
    mine.script.append(Turn("Hi"))
    assert gateway.send("chat", hello("chat", "kimi-k3")).headers["x-byline-model"] == mine.name
    assert theirs.connections == 0
    listed = gateway.send("/v1/models", method="GET").json["data"]
    assert {model["owned_by"] for model in listed} == {"local", "mine"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("claude-haiku-4-5", "work/claude-haiku-4-5"),
        ("Claude-Haiku-4-5-20251001", "work/Claude-Haiku-4-5-20251001"),
        ("gpt-9.1-nova", "openai/gpt-9.1-nova"),
        ("kimi-k3", "fireworks/kimi-k3"),
        ("special", "openai/special"),
        ("gpt-5.5", "work/claude-opus-4-8"),  # An alias comes first.
        ("default", "openai/special"),
    ],
)
def test_a_bare_name_finds_its_lane(bare_gateway, name, model):
    for kind, lane in (("anthropic", "work"), ("openai", None), ("fireworks", None)):
        bare_gateway.lane(kind, lane)
    bare_gateway.configure(
        'default = "openai/special"\n[models."openai/special"]\n'
        '[aliases]\n"gpt-5.5" = "work/claude-opus-4-8"'
    )
    bare_gateway.send("chat", hello("chat", name))
    assert (bare_gateway.receipt.requested, bare_gateway.receipt.model) == (name, model)


@pytest.mark.parametrize(
    ("name", "status", "said"),
    [
        ("gpt-5.5", 400, "Several lanes serve gpt-5.5: openai, azure"),
        ("claude-haiku-4-5", 404, "No usable lane serves claude-haiku-4-5"),
        ("kimi-3", 404, "No usable lane"),
        ("opus-4-8", 404, "Did you mean anthropic/claude-opus-4-8"),
        ("anthropic/claude-haiku-4-5", 400, "byline keys set anthropic"),
        ("/etc/model.gguf", 404, "No lane is known"),
        ("local/someone/repository", 404, "No lane is known"),
        ("openai/a\r\nb", 400, "model: must be one line"),
    ],
)
def test_a_name_that_means_no_one_model_is_explained(bare_gateway, name, status, said):
    doubles = [bare_gateway.lane("openai"), bare_gateway.lane("azure")]
    answer = bare_gateway.send("chat", hello("chat", name))
    assert answer.status == status
    assert said in answer.json["error"]["message"]
    assert not any(double.connections for double in doubles)


@pytest.mark.slow
def test_both_sdks_list_the_models(gateway):
    gateway.configure('[aliases]\nbest = "anthropic/claude-opus-4-8"')
    for sdk in (
        openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.token),
        anthropic.Anthropic(base_url=gateway.url, api_key=gateway.token),
    ):
        names = [model.id for model in sdk.models.list()]
        assert {"best", "azure/gpt-5.5", "local/default"} <= set(names)
        assert sdk.models.retrieve("azure/gpt-5.5").id == "azure/gpt-5.5"


def test_a_proxy_starts_with_an_alias_that_points_nowhere(home):
    home.config.write_text('[aliases]\nbest = "local/default"\nbroken = "nowhere/x"')
    with closing(Gateway(home)) as gateway:
        names = [model["id"] for model in gateway.send("/v1/models", method="GET").json["data"]]
    assert ("best" in names, "broken" in names) == (True, False)


@pytest.mark.parametrize(
    ("headers", "session", "parent"),
    [
        ({}, None, None),
        ({"x-byline-session": "mine", "x-session-id": "theirs"}, "mine", None),
        ({"session-id": "s", "thread-id": "s"}, "s", None),
        ({"session-id": "s", "thread-id": "t"}, "t", "s"),
        ({"x-session-id": "ses_1", "x-parent-session-id": "ses_0"}, "ses_1", "ses_0"),
        ({"x-session-id": "\xff\xfe"}, None, None),
    ],
)
def test_receipts_are_grouped_by_the_clients_session(gateway, headers, session, parent):
    gateway.send("chat", hello("chat", gateway.lanes["openai"].name), headers)
    assert (gateway.receipt.session, gateway.receipt.parent_session) == (session, parent)


@every_client
@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"", "not valid JSON"),
        (b'{"model": ', "not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"a":' * 101 + b"1" + b"}" * 101, "nested more than 100"),
        (b"[" * 100_000, "nested more than 100"),
        (b'{"a": [' + b"{}," * 200_000 + b"{}]}", "over 200,000 objects"),
    ],
    ids=["empty", "cut", "list", "deep", "abyss", "crowded"],
)
def test_a_body_that_is_not_a_request(gateway, dialect, body, said):
    answer = gateway.send(dialect, body)
    assert (answer.status, answer.json["error"]["type"]) == (400, "invalid_request_error")
    assert said in answer.json["error"]["message"]


@pytest.mark.parametrize(
    ("dialect", "wrong", "field"),
    [
        ("chat", {"model": None}, "model"),
        ("chat", {"messages": "Hello"}, "messages"),
        ("chat", {"messages": []}, "messages"),
        ("chat", {"messages": [{"role": "wizard"}]}, "messages[0].role"),
        ("chat", {"messages": [{"role": "user", "content": 5}]}, "messages[0].content"),
        ("chat", {"messages": [{"role": "tool", "content": "x"}]}, "messages[0].tool_call_id"),
        ("chat", {"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
        ("chat", {"max_tokens": True}, "max_tokens"),
        ("chat", {"stream": "yes"}, "stream"),
        ("responses", {"input": None}, "input"),
        ("responses", {"input": [7]}, "input[0]"),
        ("responses", {"input": [{"type": "function_call", "name": "f"}]}, "input[0].call_id"),
        ("responses", {"reasoning": "high"}, "reasoning"),
        ("messages", {"max_tokens": -1}, "max_tokens"),
        ("messages", {"system": 5}, "system"),
        (
            "messages",
            {"messages": [{"role": "user", "content": [{"type": "image"}]}]},
            "messages[0].content[0].source",
        ),
        ("messages", {"tool_choice": {"type": "tool"}}, "tool_choice.name"),
    ],
)
def test_a_wrong_shape_names_its_field(gateway, dialect, wrong, field):
    answer = gateway.send(dialect, hello(dialect, "gemini/any") | wrong)
    assert answer.status == 400
    assert answer.json["error"]["message"].startswith(f"{field}: ")


@pytest.mark.parametrize(
    ("encode", "headers"),
    [
        (gzip.compress, {"content-encoding": "gzip"}),
        (zlib.compress, {"content-encoding": "Deflate"}),
        (lambda body: b"\xef\xbb\xbf" + body, {}),
        (lambda body: body.replace(b"Hello", b"Half \\ud83d"), {}),
    ],
)
def test_ordinary_bodies_just_work(gateway, encode, headers):
    gpt = gateway.lanes["openai"]
    gpt.script.append(Turn("Hi"))
    assert (
        gateway.send("chat", encode(json.dumps(hello("chat", gpt.name)).encode()), headers).status
        == 200
    )


@pytest.mark.slow
def test_a_large_body_is_taken_up_to_the_limit(gateway):
    gpt = gateway.lanes["openai"]
    gpt.script.append(Turn("Hi"))
    body = hello("chat", gpt.name, "x" * MB)
    body["messages"] *= 31  # One message of that size would be refused as too long for the model.
    assert gateway.send("chat", body).status == 200


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"", {"content-length": str(33 * MB)}, 413),  # Refused before any of it is sent.
        (gzip.compress(b" " * 33 * MB), {"content-encoding": "gzip"}, 413),
        (b"plain", {"content-encoding": "gzip"}, 400),
        (b"plain", {"content-encoding": "br"}, 415),
    ],
    ids=["declared", "inflated", "broken", "unknown"],
)
def test_bodies_beyond_the_limits(gateway, body, headers, status):
    assert gateway.send("messages", body, headers).status == status


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/v1/responses", {"upgrade": "websocket"}, 426),
        ("GET", "/v1/messages", {}, 405),
        ("POST", "/chat/completions", {}, 404),
        ("GET", "/v1/responses/resp_1", {}, 400),
    ],
)
def test_other_routes_say_what_is_wrong(gateway, method, path, headers, status):
    answer = gateway.send(path, None, headers, method)
    assert (answer.status, bool(answer.json["error"]["message"])) == (status, True)
