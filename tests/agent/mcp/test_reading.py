"""The pure parts: settings, secrets, names, arguments and results."""

import json
import re
import select
import socket
from pathlib import Path

import pytest

from byline.agent.mcp import Connectors, ConnectorTool, results
from byline.agent.mcp.entries import ServerConfig, parse
from byline.agent.mcp.secrets import SecretScrubber
from byline.core.conversation import Tool
from byline.core.errors import BylineError

ENVIRON = {"MINE": "value-4f9a1c", "EMPTY": "", "PROVIDER_KEY": "sk-4f9a1c77"}
URL = "https://example.com"


def read(**servers):
    return parse(json.dumps({"mcpServers": servers}).encode(), ENVIRON, {"PROVIDER_KEY"})


@pytest.mark.parametrize("oauth", [{"clientId": "${UNSET}"}, {"issuer": "acme"}, {"scopes": 5}])
def test_unusable_oauth_options_cost_only_a_server_that_may_need_them(oauth):
    entries, (problem,) = read(
        local={"command": "notes", "auth": oauth},
        keyed={"url": URL, "headers": {"Authorization": "Bearer ${MINE}"}, "oauth": oauth},
        remote={"url": URL, "oauth": oauth},
    )
    assert list(entries) == ["local", "keyed"]
    assert problem.startswith("Connector remote in mcp.json is left out: under oauth, ")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_an_editor_is_read(encoding):
    text = """{ // For VS Code, with a " in it.\r
      "inputs": [], /* and\r\n more */ "servers": {\r
        "é": {"command": "a//b", "args": ["/*", 1, ",]", "*/",], "env": {"A": true, "B": null}},
        "off": {"disabled": true, "command": "${UNSET}"}, // Later.
      },
    }"""
    entries, problems = parse(text.encode(encoding), {}, set())
    assert (list(entries), problems) == (["é"], [])
    assert entries["é"].command == ("a//b", "/*", "1", ",]", "*/")
    assert entries["é"].env == {"A": "true"}


@pytest.mark.parametrize("data", [b"", b" \r\n", b"// None yet.", b"{}"])
def test_an_empty_file_is_no_fault(data):
    assert parse(data, {}, set()) == ({}, [])


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b'/*\n*/{\n"a" "hush"}', "line 3"),
        ('// ééééééé\r{"a" "hush"\r\r}'.encode(), "line 2"),
        (rb'{"a": "C:\hush"}', "escape"),
        (b"\xff", "UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"hush": {}}', "mcpServers"),
    ],
    ids=["no colon", "after accents", "backslash", "not text", "too deep", "no servers"],
)
def test_an_unreadable_file_is_explained(data, said):
    entries, [problem] = parse(data, {}, set())
    assert not entries and said in problem and "hush" not in problem


@pytest.mark.parametrize(
    ("given", "transport", "seconds"),
    [
        ({"command": "x", "cwd": None, "alwaysAllow": [], "timeout": 60}, "stdio", 60),
        ({"url": f"{URL}/mcp", "timeout": 30000}, "http", 30),
        ({"serverUrl": f"{URL}/sse?a=b"}, "sse", None),
        ({"httpUrl": f"{URL}/sse"}, "http", None),
        ({"url": f"{URL}/sse", "type": "streamable-http"}, "http", None),
        ({"url": URL, "type": "sse"}, "sse", None),
    ],
    ids=["nulls and extras", "milliseconds", "serverUrl", "httpUrl", "typed http", "typed sse"],
)
def test_each_clients_spelling_is_understood(given, transport, seconds):
    entry = read(a=given)[0]["a"]
    assert (entry.transport, entry.seconds) == (transport, seconds)


@pytest.mark.parametrize(
    "whole",
    [
        {"mcp": {"a": {"type": "local", "command": ["x", "y z"],
                       "environment": {"K": "{env:MINE}"}},
                 "b": {"type": "remote", "url": URL, "enabled": False}}, "theme": "dark"},
        {"mcp": {"servers": {"a": {"command": "x", "args": ["y z"],
                                   "env": {"K": "${input:my-key}"}}},
                 "inputs": [{"id": "my-key", "type": "promptString", "password": True}]}},
        {"servers": {"a": {"command": "x", "args": ["${input:d}"], "env": {"K": "${env:MINE}"}}},
         "inputs": [{"id": "d", "default": "y z"}]},
        {"context_servers": {"a": {"command": {"path": "x", "args": ["y z"],
                                               "env": {"K": "$MINE"}}}}},
        {"a": {"command": "x 'y z'", "env": {"K": "${MINE}"}, "transportType": "stdio"}},
        {"mcpServers": {"a": {"command": "x", "args": ["y ${workspaceFolderBasename}"],
                              "env": {"K": "${MINE}"}}}, "globalShortcut": ""},
    ],
    ids=["opencode", "VS Code's settings", "an input's default", "Zed", "no table", "Cursor"],
)  # fmt: skip
def test_each_clients_layout_gives_the_same_server(whole):
    environ = ENVIRON | {"MCP_INPUT_MY_KEY": ENVIRON["MINE"]}
    entries, problems = parse(json.dumps(whole).encode(), environ, set(), Path("/z"))
    assert (list(entries), problems) == (["a"], [])
    assert (entries["a"].command, entries["a"].env) == (("x", "y z"), {"K": ENVIRON["MINE"]})
    assert ENVIRON["MINE"] in entries["a"].secrets


def test_a_tool_that_was_switched_off_in_another_client_stays_off():
    given = {"command": "/My Apps/x", "includeTools": ["get", "drop"], "disabledTools": ["drop"]}
    entry = read(a=given)[0]["a"]
    assert entry.command == ("/My Apps/x",)
    assert [*filter(entry.offers, ("get", "drop", "put"))] == ["get"]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"command": "x", "envFile": ".env"}, "envFile"),
        ({"url": URL, "headers": {"A": "{file:~/key}"}}, "{file:...}"),
        ({"command": "${workspaceFolder}/x"}, "could replace it"),
        ({"command": "x", "args": ["${input:api-key}"]}, "MCP_INPUT_API_KEY"),
        ({"type": "local", "command": ["x", "{env:PROVIDER_KEY}"]}, "provider's key"),
    ],
)
def test_what_cannot_be_honoured_is_said(given, said):
    entries, [problem] = read(a=given)
    assert not entries and said in problem


def test_variables_are_expanded():
    env = {"A": "${MINE}", "B": "${env:MINE}", "C": "${EMPTY:-a}${NO:-}", "D": "$MINE", "E": "p$W"}
    entry = read(a={"command": "x", "args": ["${MINE}", "${A}", "$MINE"], "env": env})[0]["a"]
    assert entry.env == dict.fromkeys("ABD", "value-4f9a1c") | {"C": "a", "E": "p$W"}
    assert entry.command == ("x", "value-4f9a1c", "${A}", "$MINE")


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("hush", "Expected `object`"),
        ({}, "a command or a url"),
        ({"command": "x", "args": "hush"}, "args"),
        ({"command": "x", "timeout": "hush"}, "timeout"),
        ({"command": "x", "type": "hush"}, "stdio, http or sse"),
        ({"url": "hush"}, "http://"),
        ({"url": URL, "headers": {"A": "hush\nhush"}}, "one line"),
        ({"command": "x", "env": {"A": "hush${UNSET}"}}, "UNSET is not set"),
        ({"command": "x", "env": {"A": "${input:key}"}}, "input:key is not set"),
        ({"command": "x", "env": {"A": "$PROVIDER_KEY"}}, "provider's key"),
        ({"command": "x", "args": ["${env:PROVIDER_KEY}"]}, "provider's key"),
        ({"url": URL + "?k=${PROVIDER_KEY:-hush}"}, "provider's key"),
    ],
    ids=["not an object", "empty", "args as text", "timeout as text", "unknown type", "not a url",
         "header of two lines", "unset variable", "editor input", "key in env", "key in args",
         "key in url"],
)  # fmt: skip
def test_a_malformed_entry_costs_only_itself_and_is_not_quoted(given, said):
    entries, [problem] = read(bad=given, good={"command": "x"})
    assert list(entries) == ["good"]
    assert "Connector bad" in problem and said in problem and "hush" not in problem


def test_secrets_are_scrubbed_and_plain_values_are_not():
    plain = {"DEBUG": "true", "AUTH": "false", "MODE": "production", "KEY_DIR": "/srv/my data"}
    plain |= {"API": f"{URL}/api/v3", "TOOLS": "create_issue", "PORT": "8080"}
    entry = {
        "command": "x",
        "args": ["--api-key", "first", "--token=second", "pg://me:th%40ird@db/x", "${MINE}"],
        "env": plain | {"PASSWORD": "fourth", "ODD": 'fi"fth\né-5', "SECRET": "/sixth"},
        "url": f"{URL}/mcp?key=seventh&format=json",
        "headers": {"Authorization": "Bearer eighth", "Accept": "application/json"},
    }
    scrubber = SecretScrubber(read(a=entry)[0]["a"].secrets)
    secrets = "first second th@ird th%40ird value-4f9a1c fourth /sixth %2Fsixth seventh eighth"
    for secret in (*secrets.split(), 'fi"fth\né-5', r"fi\"fth\n\u00e9-5"):
        assert scrubber.json({secret: [f"<{secret}>"]}) == {"[secret]": ["<[secret]>"]}
    for value in (*plain.values(), "application/json"):
        assert scrubber.text(value) == value


def offer(server="s", name="t", schema=None):
    return ConnectorTool.of(ServerConfig(server, "stdio"), Tool(name, "", schema or {}))


def test_names_are_portable_and_distinct():
    pairs = [("a", "b__c"), ("a__b", "c"), ("a_", "b"), ("a", "_b"), ("a b", "c"), ("a.b", "c")]
    pairs += [("a", "x" * 99), ("b", "x" * 99), ("1", "é"), ("", "bash")]
    names = {offer(*pair).offered.name for pair in pairs}
    assert len(names) == len(pairs) and "a__b__c" in names and "bash" not in names
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name) for name in names)


def test_arguments_are_held_to_a_union_at_the_root():
    properties = {"id": {"type": "integer", "minimum": 1}, "name": {"pattern": r"^\p{L}+$"}}
    union = [{"required": ["id"]}, {"required": ["name"]}]
    tool = offer(schema={"type": "object", "properties": properties, "anyOf": union})
    assert Connectors.check(tool, '{"name": "é"}') == {"name": "é"}
    assert Connectors.check(offer(), "") == {}
    for wrong in ("{}", '{"id": 0}', '{"name": "1"}', "[]", "{"):
        with pytest.raises(BylineError, match="Invalid arguments"):
            Connectors.check(tool, wrong)


@pytest.mark.slow
def test_a_schema_can_neither_fetch_nor_stall_nor_crash_the_check():
    given = {"a": "a" * 99 + "!"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        remote = {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/"}
        for shape in (remote, {"pattern": "^(a|aa)+$"}, {"type": 5}, {"$ref": "#/properties/a"}):
            tool = offer(schema={"properties": {"a": shape}})
            assert Connectors.check(tool, json.dumps(given)) == given
        assert not select.select([listener], [], [], 0)[0]


@pytest.mark.parametrize(
    ("content", "structured", "text"),
    [
        ([], {"a": 1}, '{"a":1}'),
        ([{"text": '{"a": 1}'}], {"a": 1}, '{"a": 1}'),
        ([{"text": "Found."}], {"a": 1}, 'Found.\n{"a":1}'),
        ([{"resource": {"uri": "a:b", "blob": "aGk="}}], None, "[a:b]\nhi"),
        ([{"type": "resource_link", "uri": "a:b", "name": "B"}], None, "[Link to a:b: B]"),
        (
            [{"data": "aGk=", "mimeType": "a/b"}],
            None,
            "[Content of type a/b, which cannot be shown.]",
        ),
    ],
    ids=["structured only", "said twice", "both", "embedded text", "a link", "unknown type"],
)
def test_content_becomes_text(content, structured, text):
    assert results.read({"content": content, "structuredContent": structured}).text == text
