"""The pages over plain HTTP: who may come in, the controls, and the ledger."""

import csv
import html
import io
import os
import re
import tomllib

import httpx2
import pytest
from msgspec.structs import replace

from byline.agent.entries import AssistantMessage
from byline.core.conversation import Message, Receipt, ToolCall
from byline.interfaces.web import charts, confinement, markup, spreadsheet, thread
from byline.interfaces.web.pages import render
from tests.doubles import Turn, bash, call, refusal
from tests.interfaces.web.scene import fill_ledger
from tests.support import eventually

pytestmark = pytest.mark.slow

RECEIPT = Receipt(id="r", time="", requested="a/b", lane="a", model="a/b", reason="it is yours")


def refusal_of(client, path, **fields):
    response = client.post(path, data=fields, headers={"accept": "application/json"})
    assert response.status_code in (400, 404, 409), response.text
    return response.json()["error"]


def test_another_page_or_a_proxy_token_gets_nothing(byline, daemon, signed_in, workspace):
    # Row 29 of the known faults.
    token = byline("tokens", "create", "client").stdout.strip()
    client = signed_in()
    port = daemon.url.rpartition(":")[2]
    changes = {
        "/api/sessions": {"content": f'{{"workspace": "{workspace}"}}'},
        "/control/switch": {"data": {"action": "kill", "target": "openai"}},
    }
    elsewhere = [
        {"origin": "https://example.com"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"host": f"example.com:{port}", "origin": f"http://example.com:{port}"},
    ]
    for headers in elsewhere:
        headers |= {"cookie": "; ".join(map("=".join, client.cookies.items()))}
        assert client.get("/control", headers=headers).status_code == 403
        upgrade = {"connection": "upgrade", "upgrade": "websocket"}
        assert client.get("/api/sessions", headers=headers | upgrade).status_code == 403
        for path, body in changes.items():
            assert client.post(path, headers=headers, **body).status_code == 403
    assert client.get(daemon.sign_in, headers={"host": "example.com"}).status_code == 403
    with httpx2.Client(base_url=daemon.url, trust_env=False) as stranger:
        for headers in ({}, {"authorization": f"Bearer {token}"}, {"x-api-key": token}):
            for path in ("/", "/control", "/ledger.csv", "/static/page.js", "/api/sessions"):
                assert stranger.get(path, headers=headers).status_code == 401
            assert stranger.get(f"/sign-in?code={token}", headers=headers).status_code == 401
    assert daemon.get("/sessions") == byline.rows("kill") == []
    assert "default-src 'none'" in client.get("/control").headers["content-security-policy"]
    assert [client.post(path, **body).status_code for path, body in changes.items()] == [200, 303]


def test_controls_change_the_settings_and_keep_the_rest(byline, model, signed_in):
    byline.configure("[Budget]  # Mine.\nper_minute = 9")
    client, config = signed_in(), byline.home.config
    made = client.post("/control/tokens", data={"name": "my.laptop"}).text
    assert re.search(r"byl_\w{48}", made) and "byl_" not in client.get("/control/tokens").text
    for path, fields in (
        ("budgets", {"day": "$2.50"}),
        ("budgets", {"token": "my.laptop", "month": "10"}),
        ("routes", {"name": "Smart", "models": f"{model.name}\r\n\r\nlocal/default"}),
        ("default", {"model": "smart"}),
    ):
        assert client.post(f"/control/{path}", data=fields).status_code == 303
    written = tomllib.loads(before := config.read_text())
    assert written["Budget"] == {"per_minute": 9, "day": 2.5} and "# Mine." in before
    assert written["budgets"] == {"my.laptop": {"month": 10}}
    assert written["routes"] == {"smart": {"models": [model.name, "local/default"]}}

    assert "no comma" in refusal_of(client, "/control/budgets", day="1,500")
    assert "antropic" in refusal_of(client, "/control/routes", name="x", models="antropic/y")
    assert "is a default" in refusal_of(client, "/control/routes", name="smart", action="remove")
    again = {"name": "smart", "models": model.name, "action": "add"}
    assert "already" in refusal_of(client, "/control/routes", **again)
    assert "Did you mean" in refusal_of(client, "/control/switch", action="kill", target="opnai")
    assert "takes a key" in refusal_of(client, "/control/key", lane="../x", key="k")
    assert config.read_text() == before
    config.write_text("broken")
    assert "not valid TOML" in refusal_of(client, "/control/budgets", day="1")
    assert "earlier settings stay in force" in client.get("/control/routes").text


def test_schedules_and_memory(byline, signed_in, workspace):
    client = signed_in()
    fields = {"task": "Water", "workspace": workspace, "zone": "Asia/Tokyo", "when": "0 9 * * *"}
    client.post("/control/schedules", data=fields)
    (made,) = byline.rows("schedules")
    assert made["next"].endswith("T00:00:00.000000Z")
    client.post("/control/schedules", data={"remove": made["id"]})
    assert byline.rows("schedules") == []

    version = re.search(r'name="version" value="(\w+)"', client.get("/control/memory").text)[1]
    note = {"name": "MEMORY.md", "version": version, "text": "- Likes café\r\n"}
    assert client.post("/control/memory", data=note).status_code == 303
    assert "changed meanwhile" in refusal_of(client, "/control/memory", **note | {"text": "Old"})
    assert "no such file" in refusal_of(
        client, "/control/memory", **note | {"name": "../AGENTS.md"}
    )
    assert (byline.home.memory / "MEMORY.md").read_bytes() == "- Likes café\n".encode()


def test_files_stay_in_the_workspace_and_never_run(daemon, signed_in, workspace, home):
    (workspace / "page.html").write_text("<script>alert(1)</script>")
    (workspace / "out").symlink_to(home.root)
    client = signed_in()
    at = f"/c/{daemon.post('/sessions', workspace=str(workspace))['id']}"
    for route in ("files", "raw", "seen", "preview"):
        for path in ("out/api-token", "../home/api-token", str(home.api_token), "\0"):
            assert client.get(f"{at}/{route}", params={"path": path}).status_code == 404
    (workspace / os.fsdecode(b"caf\xe9")).write_text("Beans")
    odd = re.search(r'href="([^"]+caf[^"]+)', client.get(f"{at}/files").text)[1]
    assert "Beans" in client.get(odd).text
    download = client.get(f"{at}/raw?path=page.html")
    assert download.headers["content-type"] == "application/octet-stream"
    assert client.get(f"{at}?before=x").status_code == 400


def test_the_ledger_pages_filters_and_exports(byline, model, signed_in):
    fill_ledger(byline.home, [model.name, "local/default"], 2100)
    client, every = signed_in(), byline.rows("receipts")

    def exported(query=""):
        text = client.get(f"/ledger.csv?{query}").content.decode("utf-8-sig")
        return [row["id"] for row in csv.DictReader(io.StringIO(text))][::-1]

    assert exported() == [it["id"] for it in every]
    chosen = [it for it in every if (it["token"], it["model"]) == ("laptop", model.name)]
    query = f"client=laptop&model={model.name}"
    assert exported(f"{query}&problems=1") == [it["id"] for it in chosen if it["status"] != "ok"]
    page = client.get(f"/ledger?{query}").text
    assert f"{len(chosen)} calls and ${sum(it['cost'] for it in chosen):.2f}" in page
    assert "<strong>100%</strong> went to third parties" in page
    older = client.get(re.search(r'href="(.*)#receipts"', page)[1].replace("&amp;", "&")).text
    listed = re.findall(r'href="/receipts/([^"]+)', page + older)
    assert listed == [it["id"] for it in chosen[::-1][:100]]


def test_a_failed_call_counts_as_data_that_left(byline, model, signed_in):
    fill_ledger(byline.home, ["local/default"], 9)
    model.script = [refusal(400, "No.")]
    byline.run("Go", status=1)
    page = html.unescape(signed_in().get("/ledger").text)
    assert "<1%</strong> went to third" in page and "size unknown" in page


def test_undo_does_only_what_it_listed(byline, daemon, model, workspace):
    model.script = [bash("touch a"), Turn("A."), bash("touch b"), Turn("B.")]
    daemon.finish(daemon.start().begin("One"))
    wanted = {"workspace": str(workspace)}
    plan = daemon.post("/undo", **wanted, dry_run=True)["plan"]
    daemon.finish(daemon.begin("Two"))
    assert daemon.http.post("/undo", json=wanted | {"only_if": plan}).status_code == 409
    assert sorted(os.listdir(workspace)) == ["a", "b"]


def test_markdown_keeps_alignment_and_links_only_addresses():
    made = markup.markdown("setup.py https://a.test/x\n\n|a|\n|-:|\n|1|")
    assert re.findall('href="(.*?)"', made) == ["https://a.test/x"] and '<td class="right">' in made


def test_a_long_conversation_comes_in_pages_with_every_byline(byline, daemon, model, signed_in):
    byline.configure("[limits]\nsteps = 99")
    model.script = [Turn(f"Step {n}.", [call("plan", steps=[str(n)])]) for n in range(70)]
    model.script.append(Turn("Step 70."))
    client = signed_in()
    daemon.finish(session := daemon.begin("Go"))
    latest = client.get(f"/c/{session}").text
    earlier = client.get(f"/c/{session}{re.search(r'[?]before=[0-9]+', latest)[0]}").text
    assert re.findall(r"Step (\d+)\.", earlier + latest) == [*map(str, range(71))]
    assert (earlier + latest).count('class="byline"') == 71 and "?before=" not in earlier


def test_a_local_model_that_cannot_be_had_says_why_and_changes_nothing(byline, signed_in):
    byline("kill", "local")
    (client := signed_in()).post("/welcome/local")
    eventually(lambda: "switched off" in client.get("/welcome/local").text)
    assert not byline.home.config.exists()


def test_a_mismatch_shows_without_a_click():
    silent = AssistantMessage(
        Message("assistant", (ToolCall("c", "bash", "{}"),)), "tool_calls", "r", 0, 0, 0
    )
    for verdict, is_shown in (("mismatch", True), ("consistent", False)):
        (item,) = thread.items([silent], 0, 1, [replace(RECEIPT, verdict=verdict, family="qwen")])
        facts = {"children": {}, "session": "s", "turn_total": None, "offers": {}}
        unfolded = render("item.html", item=item, **facts).split("<details>")[0]
        assert ("of the qwen family" in unfolded) is is_shown


@pytest.mark.parametrize(
    "text, safe",
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("a;-2+3", "a;'-2+3"),
        ("\t=1", "'\t'=1"),
        ('gpt-5, "fast"', 'gpt-5, "fast"'),
    ],
)
def test_a_spreadsheet_finds_no_formula(text, safe):
    data = spreadsheet.heading() + spreadsheet.rows([replace(RECEIPT, reported=text)])
    (row,) = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
    assert row["reported"] == safe


@pytest.mark.parametrize(
    "origin",
    [
        "http://a.test; script-src *",
        "http://*.test",
        "https:",
        "http://a.test\n",
        'http://a"',
        "http://127.0.0.1:9",
        "http://x.localhost",
    ],
)
def test_a_report_cannot_widen_the_previews_policy(origin):
    assert confinement.headers("", [origin]) == confinement.headers("", [])


def test_shapes():
    chart = charts.bars({"a": {"1": 10}, "b": {"1": 20, "2": 4}}, ["1", "2"], "{:g}".format)
    assert chart.ticks == ["40", "20", "0"]
    assert [it[:4] for it in chart.marks] == [(0, 0, 75, 25), (1, 0, 25, 50), (1, 50, 90, 10)]
    assert [*markup.difference("a\r\nb\r\n", "a\nc\n")] == [(" ", "a"), ("-", "b"), ("+", "c")]
