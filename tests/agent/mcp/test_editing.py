"""Adding to mcp.json and removing from it, in each dialect."""

import json

import pytest

from byline.agent.mcp import dialects, editing, entries, manage
from byline.agent.mcp.manage import NewConnector
from byline.core.errors import BylineError

OLD = '"old": {"command": "a", "args": ["}, // \\" ", 1]}'
FILES = {
    "claude": f'{{\n  "mcpServers": {{\n    {OLD} // Mine.\n  }}\n}}\n',
    "vs code": f'// Note\r\n{{\r\n\t"servers": {{ // All\r\n\t\t{OLD},\r\n\t}},\r\n}}',
    "settings": f'{{\n "mcp": {{\n  "servers": {{\n   /* Né */ {OLD}\n  }}\n }}\n}}',
    "opencode": f'{{\n  "theme": "x",\n  "mcp": {{\n    {OLD}\n  }}\n}}',
    "zed": f'{{\n  "context_servers": {{\n    {OLD}\n  }}\n}}',
    "bare": f"{{\n  {OLD}\n}}",
}


@pytest.mark.parametrize(
    ("dialect", "encoding"),
    [*((it, "utf-8") for it in FILES), ("settings", "utf-8-sig"), ("vs code", "utf-16")],
)
def test_adding_and_removing_leaves_the_file_as_it_was(dialect, encoding):
    before = FILES[dialect].encode(encoding)
    added = editing.with_server(before, "new", {"command": "b", "args": ["c d"]})
    found, problems = entries.parse(added, {}, set())
    assert (found["new"].command, found.keys(), problems) == (("b", "c d"), {"old", "new"}, [])
    assert editing.without_server(added, "new") == before
    assert dialects.read(editing.without_server(added, "old"))[0].keys() == {"new"}


@pytest.mark.parametrize("text", ["", "// None", "{}", '{"mcp": {}}', f'{{"servers":{{{OLD}}}}}'])
def test_an_empty_or_compact_file_takes_a_server(text):
    added = editing.with_server(text.encode(), "new", {"type": "http", "url": "https://a.example"})
    assert entries.parse(added, {}, set())[0]["new"].url == "https://a.example"
    assert dialects.read(editing.without_server(added, "new")) == dialects.read(text.encode())


@pytest.mark.parametrize(
    "given",
    [
        {"oauth": {"clientId": "a", "clientSecret": "${S}", "scope": "x y"}},
        {"auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "${env:S}", "scopes": ["x", "y"]}},
    ],
)
def test_other_clients_oauth_settings_are_read(given):
    text = json.dumps({"mcpServers": {"t": {"url": "https://a.example", **given}}})
    found = entries.parse(text.encode(), {"S": "hush-hush"}, set())[0]["t"]
    assert found.oauth == entries.OAuthOptions("a", "hush-hush", scopes=("x", "y"))
    assert "hush-hush" in found.secrets


@pytest.mark.parametrize(
    ("new", "why"),
    [
        (NewConnector("old", "https://a.example"), "already"),
        (NewConnector("a b", "https://a.example"), "name"),
        (NewConnector("a"), "either"),
        (NewConnector("a", "ftp://a.example"), "http://"),
        (NewConnector("a", "https://a.example:x"), "port"),
        (NewConnector("a", "https://a.example", headers={"A": "b\nc"}), "one line"),
        (NewConnector("a", command=("b",), client_id="c"), "with a URL"),
    ],
)
async def test_bad_input_changes_nothing(access, new, why):
    access.home.connectors.write_text(FILES["claude"])
    with pytest.raises(BylineError, match=why):
        await manage.add_connector(access, new)
    assert access.home.connectors.read_text() == FILES["claude"]
    assert not list(access.home.vault.rglob("*.json"))


@pytest.mark.slow
async def test_a_local_server_gets_its_own_secret_and_cannot_read_the_vault(access, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    access.home.vault.symlink_to(tmp_path / "elsewhere")
    files = f"{access.home.vault}/connectors/t.json {tmp_path}/elsewhere/connectors/t.json"
    script = ("sh", "-c", f"echo own $TOKEN >&2; cat {files} >&2")
    await manage.add_connector(access, NewConnector("t", command=script, env={"TOKEN": "t-4f9a"}))
    assert (tmp_path / "elsewhere/connectors/t.json").exists()
    with pytest.raises(BylineError, match=r"own \[secret\]") as raised:
        await manage.check_connector(access, "t")
    assert str(raised.value).count("No such file") == 2
