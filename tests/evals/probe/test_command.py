"""`byline probe`, its API and its schedules: the real proxy and store, with doubles as lanes."""

import json

import pytest

from byline.store import Database
from byline.store.db.tables import schedules
from tests.doubles import ONE_OF_EACH_DIALECT
from tests.evals.live.model import edit_replies
from tests.evals.probe.lanes import counter, serve
from tests.support import eventually

pytestmark = pytest.mark.slow


def test_a_script_is_told_the_cost_and_a_finding_kills_nothing(byline, lane):
    double = serve(lane("anthropic", settings='on_mismatch = "kill"'), "qwen-2")
    # Claude's ids under GPT's name are a mismatch, which would kill the lane in any other call.
    edit_replies(double, lambda reply, _: reply.update(id=f"msg_bdrk_01{'A' * 22}"))
    double.models = ("gpt-4o",)
    byline.configure('[models."anthropic/gpt-4o"]\nprice = { input = 3, output = 15 }')
    done = byline("probe", "anthropic/gpt-4o", "--json", status=1)
    found = json.loads(done.stdout)
    assert (found["tokenizers"], found["disagrees"]) == (["qwen-2"], True)
    assert 0 < found["cost"] < float(done.stderr.partition("at most $")[2].strip().rstrip("."))
    receipts = byline.rows("receipts")
    assert len(receipts) == len(double.requests) == 6
    assert [it["id"] for it in receipts] == found["receipts"]
    assert {(it["purpose"], it["verdict"]) for it in receipts} == {("probe", "mismatch")}


def test_a_terminal_is_asked_first(byline, lane):
    double = lane()
    child = byline.terminal("probe", double.name)
    child.expect(r"at most\s+\$(?s:.*)Run it\?")
    child.sendline("n")
    child.expect("Nothing was sent")
    assert double.requests == []


def test_dialects_schedules_switches_and_budgets(byline, lane, daemon):
    doubles = [serve(lane(kind), "claude-5") for kind in ONE_OF_EACH_DIALECT]
    claude = doubles[0]
    byline.configure(f'[routes.main]\nmodels = ["{claude.name}", "{doubles[1].name}"]')
    daemon.start()
    for double in doubles:
        found = daemon.post("/probes", model=double.name)
        assert (found["tokenizers"], found["template_tokens"]) == (["claude-5"], 7), found
        assert found["finding"] == (double is not claude)
        assert (len(double.requests), double.rejections) == (6, [])
    assert "is a route" in daemon.http.post("/probes", json={"model": "main"}).text

    made = daemon.post("/probes/schedules", model=claude.name, cron="0 9 1 1 *")

    def run_schedule():
        before = len(daemon.get("/probes"))
        with Database(byline.home.store) as database, database.write() as connection:
            connection.execute(schedules.update().values(next="2000"))
        eventually(lambda: len(daemon.get("/probes")) > before)
        return daemon.get("/schedules")[0]["last_outcome"]

    assert (run_schedule(), daemon.get("/inbox")) == ("quiet", [])
    claude.count = counter("qwen-2")
    assert run_schedule() == "done"
    (warning,) = daemon.get("/inbox")
    assert "qwen-2" in warning["text"] and "has changed" in warning["text"]

    byline("kill", "lane:anthropic")
    assert [run_schedule(), run_schedule()] == ["failed"] * 2
    assert ["switched off" in it["text"] for it in daemon.get("/inbox")] == [False, True]
    byline.configure("[budget]\nday = 0.000001")
    assert "budget" in daemon.post("/probes", model=doubles[1].name)["sentence"].lower()
    assert [len(it.requests) for it in doubles] == [18, 6, 6, 6]
    assert daemon.get("/sessions") == []
    daemon.http.delete(f"/schedules/{made['id']}").raise_for_status()
    assert daemon.get("/schedules") == []
