"""`byline doctor --live`: the real command and proxy, against doubles with planted faults."""

import json
import socket

import pytest

from byline.agent.proxy_client import ProxyClient
from byline.core.config.keys import store_key
from byline.core.conversation import Call, Message, Request, Text
from byline.proxy.launch import OwnProxy
from tests.doubles import Turn, refusal
from tests.evals.live.model import KINDS, edit_replies, png_in, strings, when

pytestmark = pytest.mark.slow

CALLED = ("text", "stream", "tools", "reasoning", "image", "cache")


def live(byline, model, status=0):
    report = json.loads(byline("doctor", "--live", model, "--json", status=status).stdout)
    return report | {it["check"]: it for it in report["checks"]}


def not_ok(report):
    return {it["check"]: it["status"] for it in report["checks"] if it["status"] != "ok"}


def always(_):
    return True


def streams(body):
    return body.get("stream")


def has_tools(body):
    return body.get("tools")


def has_result(body):
    return any("label:" in it for it in strings(body))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_lane_passes_within_the_cost_that_it_named(byline, host, kind):
    double = host(kind)
    report = live(byline, double.name)

    assert double.rejections == []
    expected = dict.fromkeys((*CALLED, "usage"), "ok")
    if report["image"]["status"] == "skipped":  # Only if the catalogue says that it cannot see.
        assert not any(map(png_in, double.requests))
        expected["image"] = "skipped"
    if kind == "messages" and not double.issued:  # There, a name says nothing about thinking.
        expected["reasoning"] = "skipped"
    assert {name: report[name]["status"] for name in expected} == expected
    assert any(double.returned) == (expected["reasoning"] == "ok")
    assert double.streamed[:2] == [kind == "codex", True]

    receipts, most = byline.rows("receipts"), report["at_most"]
    assert [it["id"] for it in receipts] == report["receipts"]
    assert len(receipts) == len(double.requests) <= most["calls"]
    assert sum(len(json.dumps(it)) for it in double.requests) / 3 < most["input_tokens"]
    assert most["cost"] is None or 0 < report["cost"] < most["cost"] < 1


def test_a_model_that_thinks_on_a_budget_has_room_to(byline, host):
    double = host()
    assert live(byline, "anthropic/claude-haiku-4-5")["reasoning"]["status"] == "ok"
    assert {it["max_tokens"] for it in double.requests} == {2048}


def test_a_model_that_does_not_reason_gets_less_room_and_skips_that_check(byline, host):
    double = host()
    byline.configure(f'[models."{double.name}"]\nreasoning = "none"')
    assert not_ok(live(byline, double.name)) == {"reasoning": "skipped"}
    assert {it["max_tokens"] for it in double.requests} == {256}


def test_nothing_of_the_users_is_sent(byline, host, workspace):
    double = host()
    (workspace / "AGENTS.md").write_text("Tangerine")
    live(byline, double.name)
    sent = json.dumps(double.requests)
    assert "Tangerine" not in sent and str(workspace.parent) not in sent
    assert {(it["purpose"], it["session"]) for it in byline.rows("receipts")} == {("check", None)}
    assert "deleted" not in byline("seen", "--by", "lane:anthropic").stdout


@pytest.mark.parametrize(("purpose", "session"), [("main", None), ("check", "unknown")])
async def test_any_other_call_without_a_stored_session_is_still_private(
    byline, host, forks, purpose, session
):
    double = host()
    store_key(byline.home, "anthropic", double.key)
    request = Request((Message("user", (Text("Hello"),)),))
    async with OwnProxy(byline.home) as proxy:
        call = Call(request, double.name, session=session, purpose=purpose)
        outcome = await ProxyClient(proxy.address, byline.home.log).call(call, lambda _: None)
    assert outcome.failure.kind == "forbidden" and double.requests == []


WORKSPACE = "anthropic-workspace-id is required when the API key is not scoped to a workspace"
FATAL = {
    "quota": (refusal(429, "You exceeded your current quota"), "no credit", "Add credit"),
    "rate": (refusal(429, "Too many requests"), "rate limit", "Wait a minute"),
    "workspace": (refusal(400, WORKSPACE), "workspace", "headers = { anthropic-workspace-id"),
    "region": (refusal(403, "Country not supported"), "access was denied", "region"),
    "path": (Turn(raw=(404, {}, "<h1>Not Found</h1>")), "no such API", "base_url = "),
    "web page": (Turn(raw=(200, {}, "<html>Welcome</html>")), "dialect", "base_url = "),
    "redirect": (Turn(raw=(301, {"location": "/v2"}, "")), "no such API", "base_url = "),
    "thinking": (refusal(400, "thinking.type is not supported"), "reasoning", "reasoning = "),
    "outage": (refusal(529, "Overloaded"), "failed to answer", "later"),
}


@pytest.mark.parametrize("fault", FATAL)
def test_a_fault_that_dooms_the_rest_ends_the_spending(byline, host, fault):
    turn, summary, remedy = FATAL[fault]
    when(double := host(), always, turn)
    report = live(byline, double.name, status=1)
    assert summary in report["text"]["summary"] and remedy in str(report["text"]["remedy"])
    assert not_ok(report) == {"text": "fault"} | dict.fromkeys(CALLED[1:], "skipped")
    assert len(double.requests) == (2 if fault == "outage" else 1)


def test_a_quota_that_runs_out_midway_ends_it_too(byline, host):
    when(double := host(), has_tools, FATAL["quota"][0])
    report = live(byline, double.name, status=1)
    assert "no credit" in report["tools"]["summary"] and len(double.requests) == 3


def test_a_wrong_key(byline, host):
    double = host()
    byline.env["LANE_SECRET"] = "sk-mistyped-0123456789"
    done = byline("doctor", "--live", double.name, status=1)
    assert "FAULT text       the key was refused" in done.stdout and "HTTP 401" in done.stdout
    assert "byline keys set anthropic" in done.stdout and "mistyped-" not in done.stdout
    assert len(double.rejections) == 1


def test_no_key(byline, host):
    double = host()
    del byline.env["LANE_SECRET"]
    found = live(byline, double.name, status=1)["text"]
    assert found["summary"] == "the lane has no key"
    assert found["remedy"]["command"] == "byline keys set anthropic"


def test_an_unknown_model(byline, host):
    host()
    found = live(byline, "anthropic/claude-opsu-4-8", status=1)["text"]
    assert "does not know this model" in found["summary"]
    assert "anthropic/claude-opus-4-8" in found["remedy"]["advice"]


def test_an_address_where_nothing_listens(byline):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        byline.configure(f'[lanes.lab]\nkind = "chat"\nbase_url = "{url}"')
        done = byline("doctor", "--live", "lab/any", status=1)
    assert "cannot be reached" in done.stdout and "127.0.0.1" not in done.stdout
    assert "price is unknown" in " ".join(done.stderr.split())


def test_kill_switches_and_budgets_hold(byline, host):
    double = host()
    byline("kill", "lane:anthropic")
    assert "kill switch" in live(byline, double.name, status=1)["text"]["summary"]
    assert double.requests == []
    byline("revive", "lane:anthropic")
    byline.configure("[budget]\nday = 0.0001")  # The first call spends it.
    assert "budget" in live(byline, double.name, status=1)["stream"]["summary"]
    assert len(double.requests) == 1


@pytest.mark.parametrize(
    ("turn", "summary"),
    [
        (refusal(400, "Your organization must be verified to stream this model"), "was refused"),
        (Turn("1, 2, 3, 4, 5", cut=True), "was cut off"),
    ],
)
def test_a_broken_stream_and_its_remedy(byline, host, turn, summary):
    when(double := host(), streams, turn)
    report = live(byline, double.name, status=1)
    assert not_ok(report) == {"stream": "fault"} and summary in report["stream"]["summary"]
    table, line = report["stream"]["remedy"]["config"]
    config = byline.home.config
    config.write_text(config.read_text().replace(table, f"{table}\n{line}"))
    assert not_ok(live(byline, double.name)) == {"stream": "skipped"}


def test_a_host_that_ignores_the_request_to_stream(byline, host):
    double = host("moonshot")
    double.streams = lambda *_: False
    found = live(byline, double.name)["stream"]
    assert (found["status"], found["summary"]) == ("warning", "it came in one piece")


def test_a_host_that_only_streams(byline, host):
    when(double := host(), lambda it: not streams(it), refusal(400, "Stream must be set to true"))
    assert not_ok(live(byline, double.name)) == {"text": "warning"}


@pytest.mark.parametrize(
    ("turn", "summary"),
    [
        (Turn("I cannot open lockers."), "did not call the tool"),
        (Turn('I would write {"name": "open_locker"}'), "as plain text"),
        (Turn(calls=[("open_locker", '{"number": ')]), "broken arguments"),
        (refusal(404, "No endpoints found that support tool use"), "with tools was refused"),
    ],
)
def test_tools_that_do_not_work(byline, host, turn, summary):
    when(double := host("chat"), has_tools, turn)
    report = live(byline, double.name, status=1)
    assert summary in report["tools"]["summary"] and "--jinja" in str(report["tools"]["remedy"])
    assert (report["reasoning"]["status"], report["cache"]["status"]) == ("skipped", "ok")


def test_wrong_answers_are_only_warnings(byline, host):
    when(double := host(), lambda it: has_result(it) or not streams(it), Turn("Bananas."))
    assert not_ok(live(byline, double.name)) == {"text": "warning", "tools": "warning"}


def test_a_model_that_thinks_up_to_the_limit(byline, host):
    when(double := host("openai"), png_in, Turn(truncated=True))
    found = live(byline, double.name)["image"]
    assert "output limit" in found["summary"] and 'effort = "low"' in found["remedy"]["config"]


@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini", "openrouter"])
def test_reasoning_that_is_rejected_on_its_return(byline, host, kind):
    double = host(kind)
    edit_replies(double, lambda _, body: has_tools(body) and double.rotate_secret())
    report = live(byline, double.name, status=1)
    found = report["reasoning"]
    assert (report["tools"]["status"], found["status"]) == ("ok", "fault")
    assert "sent again without it" in found["summary"]
    assert double.rejections[0].split()[1] in found["error"]["message"]
    assert found["error"]["http_status"] == 400
    assert found["remedy"]["config"][1].startswith('base_url = "https://HOST/')
    assert len(report["receipts"]) <= report["at_most"]["calls"]
    assert len(report["receipts"]) == len(byline.rows("receipts")) == len(double.requests)


def test_reasoning_that_cannot_be_handed_back(byline, host):
    double = host("openai")
    edit_replies(double, lambda reply, _: reply["output"][0].pop("encrypted_content"))
    report = live(byline, double.name)
    assert not_ok(report) == {"reasoning": "warning"}
    assert "only a summary" in report["reasoning"]["summary"]


def test_a_refused_image_and_its_remedy(byline, host):
    when(double := host(), png_in, refusal(404, "No endpoints found that support image input"))
    report = live(byline, double.name, status=1)
    assert not_ok(report) == {"image": "fault"}
    byline.configure("\n".join(report["image"]["remedy"]["config"]))
    double.reset()
    found = live(byline, double.name)["image"]
    assert (found["status"], found["summary"]) == ("skipped", "the model cannot see images")
    assert not any(map(png_in, double.requests))


def test_an_ignored_image(byline, host):
    when(double := host(), png_in, Turn("Red, orange, yellow, green and blue."))
    report = live(byline, double.name)
    assert not_ok(report) == {"image": "warning"} and "did not see" in report["image"]["summary"]


def test_no_cache_is_a_fault_where_it_is_promised(byline, host):
    double = host()
    double.caches = lambda: False
    assert not_ok(live(byline, double.name, status=1)) == {"cache": "fault"}


@pytest.mark.parametrize(("hits", "status"), [([False, True], "ok"), ([False, False], "warning")])
def test_a_best_effort_cache_gets_a_second_try(byline, host, hits, status):
    double = host("openai")
    double.caches = iter(hits).__next__
    report = live(byline, double.name)
    assert report["cache"]["status"] == status
    assert len(double.requests) == 8


def test_no_usage(byline, host):
    double = host("moonshot")
    edit_replies(double, lambda reply, _: reply.update(usage=None))
    report = live(byline, double.name)
    assert report["cost"] is None and "no usage" in report["stream"]["summary"]
    assert (report["usage"]["status"], report["cache"]["status"]) == ("warning", "skipped")


def test_another_model_answering(byline, host):
    double = host()
    edit_replies(double, lambda reply, _: reply.update(model="claude-haiku-4-5-20251001"))
    found = live(byline, double.name)["model"]
    assert found["status"] == "warning" and "claude-haiku-4-5-20251001" in found["summary"]


def test_another_vendors_fingerprints(byline, host):
    double = host("responses")
    double.models = ("claude-opus-4-8",)
    found = live(byline, "responses/claude-opus-4-8", status=1)["model"]
    assert "another model answered" in found["summary"] and "openai" in found["summary"]
    assert byline(*found["remedy"]["command"].split()[1:]).stdout


def test_unknown_price_and_context(byline, host):
    double = host("chat")
    double.models = ("house-1.5",)
    report = live(byline, "chat/house-1.5")
    assert not_ok(report) == {"price": "warning", "context": "warning"}
    table, price = report["price"]["remedy"]["config"]
    lines = "\n".join([table, price, report["context"]["remedy"]["config"][1]])
    byline.configure(lines.replace("DOLLARS", "2").replace("TOKENS", "32768"))
    assert not_ok(live(byline, "chat/house-1.5")) == {}


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_secrets_quoted_in_an_error_are_left_out(byline, host, form):
    double = host()
    secrets = [
        double.key[-6:], "wrkspc_01AbCdEf", "org-acmecorp", "ada@example.org", "gpu7.corp.internal",
        "/home/ada/models", "127.0.0.1",
    ]  # fmt: skip
    said = f"Denied\x1b[2J\x1b]0;title\x07 for {double.key} (sk-***{' at '.join(secrets)})"
    when(double, always, refusal(403, said))
    done = byline("doctor", "--live", double.name, *form, status=1)
    shown = done.stdout + done.stderr
    assert "Denied for" in shown and "403" in shown
    assert [it for it in (*secrets, "\x1b", "x1b", "u001b", "title") if it in shown] == []


def test_an_alias_is_followed_and_a_route_is_explained(byline, host):
    double = host()
    byline.configure(f'[aliases]\nbig = "{double.name}"')
    byline.configure('[routes.smart]\nmodels = ["big", "local/default"]')
    said = byline("doctor", "--live", "smart", status=2).stderr
    assert f"holds {double.name}, local/default" in said
    assert "no model" in byline("doctor", "--live", "nonsense", status=2).stderr
    assert "--live" in byline("doctor", "--yes", status=2).stderr
    assert double.requests == []
    assert live(byline, "big")["ok"]


def test_it_runs_beside_the_daemon_and_says_if_that_lacks_the_key(byline, host, daemon):
    double = host()
    key = byline.env.pop("LANE_SECRET")
    daemon.start()
    byline.env["LANE_SECRET"] = key
    done = byline("doctor", "--live", double.name)
    assert "No faults" in done.stdout and "daemon lacks this shell's LANE_SECRET" in done.stderr


def test_its_receipts_suit_the_other_reports(byline, host, daemon):
    receipt = live(byline, host().name)["receipts"][0]
    assert "anthropic" in byline("usage").stdout and receipt in byline("receipts", receipt).stdout
    byline("verify")
    daemon.start().http.get(daemon.sign_in)
    for path in ("/ledger", f"/receipts/{receipt}", "/seen?by=lane:anthropic"):
        assert "anthropic" in daemon.http.get(daemon.url + path).raise_for_status().text


def finish(terminal):
    terminal.read()
    terminal.close()
    return terminal.exitstatus


def test_a_terminal_is_asked_first(byline, host):
    double = host()
    terminal = byline.terminal("doctor", "--live", double.name)
    terminal.expect(r"(?s)at\s+most\s+9\s+calls.*\$0\.\d\d.*Run it\? \[y/N\]")
    terminal.sendline("")
    terminal.expect("Nothing was sent")
    assert finish(terminal) == 1 and double.requests == []
    assert finish(byline.terminal("doctor", "--live", double.name, "--yes")) == 0


def test_a_first_key_is_offered_the_check(byline, host):
    double = host()
    byline.configure('[models."anthropic/claude-opus-4-8"]')
    terminal = byline.terminal("keys", "set", "anthropic")
    terminal.expect("not shown")
    terminal.sendline(double.key)
    terminal.expect("Run it")
    terminal.sendline("y")
    terminal.expect("No faults")
    assert finish(terminal) == 0


def test_a_piped_key_is_offered_the_command_and_nothing_is_sent(byline, host):
    double = host()
    host("chat")
    said = byline("keys", "set", "anthropic", input=double.key).stderr
    assert "byline doctor --live anthropic/claude-" in said and double.requests == []
    assert "--live chat/MODEL" in byline("keys", "set", "chat", input="sk-1").stderr


def test_the_plain_doctor_has_json_too(byline):
    store_key(byline.home, "openai", "sk-1")
    rows = {it["check"]: it for it in byline.rows("doctor")}
    assert rows["keys"] == {"check": "keys", "status": "ok", "summary": "found for openai"}
