"""Verdicts on conversations and lanes, and warnings of overbilling."""

import json
import sqlite3
from contextlib import closing

import pytest

from byline.audit.counting import Counting
from byline.audit.document import document
from byline.audit.response import Response, claiming
from byline.audit.survey import survey
from byline.audit.totals import AuditTotals
from byline.llm.fingerprints import Examiner, Judgement, Marks
from byline.llm.fingerprints.probing.result import Probe
from byline.llm.fingerprints.rules import built_in
from byline.llm.fingerprints.samples import Sample
from byline.llm.fingerprints.tokenizers import Tokenizer
from byline.store import Database
from byline.store.ledger.probes import add_probe
from tests.audit.conftest import Quiet
from tests.commands import command
from tests.doubles import Turn
from tests.evals.experiments.records import made, store

START = 1_780_000_020
ANSWER = "The tide comes in twice a day. " * 10


def exchange(number, native, asked="house", billed=80, host="relay.example"):
    choice = {"message": {"content": ANSWER}, "finish_reason": "stop"}
    body = {"model": asked, "created": START + 60 * number, "usage": {"completion_tokens": billed}}
    return {
        "id": f"talk{number // 2}#{number}",
        "url": f"https://user:hunter2@{host}/v1/chat/completions",
        "status": 200,
        "request": {"model": asked},
        "body": json.dumps(body | {"choices": [choice | {"native_finish_reason": native}]}),
    }


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_a_row_has_the_verdict_of_its_conversation_and_lane_so_far(audit):
    rows, _ = audit([exchange(n, native) for n, native in enumerate(["STOP", "stop", "stop"])])
    assert [row["family"] for row in rows] == ["google", None, None]
    assert [row["conversation_family"] for row in rows] == ["google", "google", None]
    assert {(row["lane"], row["lane_verdict"]) for row in rows} == {("relay.example", "unmasked")}


def test_two_hosts_under_one_name_are_two_lanes(audit):
    hosts = [("STOP", "a.example"), ("end_turn", "b.example")] * 3
    _, found = audit([exchange(n, native, host=host) for n, (native, host) in enumerate(hosts)])
    assert [row.timeline.pattern for row in found.report.lanes] == ["steady", "steady"]


@pytest.mark.slow
def test_a_change_and_a_bill_are_in_every_output_and_fail_only_if_asked_to(byline, workspace):
    natives = ["end_turn"] * 3 + ["STOP"] * 3
    records = [exchange(n, native, billed=80 if n else 9000) for n, native in enumerate(natives)]
    log, page = workspace / "log.jsonl", workspace / "page.html"
    log.write_text(lines(reversed(records)))
    change = "a change from anthropic to google at 2026-05-28 20:30 UTC"

    printed = byline("audit", log, "--html", page, "--fail-on", "mixed,suspect").stdout
    for shown in (printed, page.read_text(), byline("audit", log, "--jsonl").stderr):
        assert change in shown
        assert "billed 9,000 output tokens" in shown
        assert "hunter2" not in shown and "tide" not in shown
    byline("audit", log, "--fail-on", "overbilled", status=1)
    report = json.loads(byline("audit", log, "--json", "--fail-on", "changed", status=1).stdout)
    (lane,) = report["lanes"]
    assert (lane["overbilled"], lane["timeline"]["pattern"]) == (1, "changed")
    assert len(report["conversations"]) == 3
    assert "not both" in byline("audit", log, "--json", "--jsonl", status=2).stderr


def test_a_long_lane_keeps_a_sample_and_still_dates_its_change():
    totals = AuditTotals(Counting({}))
    for number in (n * 7919 % 5000 for n in range(5000)):  # Out of order.
        response = Response(1, "s", None, claiming("house"), Marks(), START + number)
        judged = Judgement("unmasked", "anthropic" if number < 4020 else "google")
        totals.add("pi", "file", response, judged, ())
    (lane,) = totals.lanes.values()
    _, found, _ = lane.judged(built_in())
    assert [(m.model, m.replies) for m in found.models] == [("anthropic", 4020), ("google", 980)]
    assert [change.time[11:19] for change in found.changes] == ["21:34:00"]


@pytest.mark.parametrize(("family", "least", "most"), [(None, 60, 120), ("anthropic", 0, 0)])
def test_few_responses_of_a_long_conversation_are_counted(family, least, most):
    counted = []
    words = Tokenizer("words", ("acme",), lambda text: counted.append(text) or len(text.split()))
    totals = AuditTotals(Counting({"words": words}))
    response = Response(1, "s", None, claiming("house"), Marks(), sample=lambda: Sample(70, ANSWER))
    for _ in range(3000):
        totals.add("pi", "file", response, Judgement("inconclusive", family), ())
    assert least <= len(counted) <= most


@pytest.mark.parametrize("batch", [10**6, 2 * len(ANSWER)])
def test_counting_in_batches_gives_the_same_report(workspace, monkeypatch, batch):
    monkeypatch.setattr("byline.audit.totals._BATCH", batch)
    words = {"words": Tokenizer("words", ("acme",), lambda text: len(text.split()))}
    natives = ["stop", "STOP", "stop", "end_turn", "STOP", "stop", "stop"]
    undated = (exchange(n, it, billed=80 + 40 * n) for n, it in enumerate(natives))
    (log := workspace / "log").write_text(lines(undated).replace("created", "unused"))
    in_batches, one_by_one = (
        document(survey([log], Examiner(built_in()), {}, Quiet(), emit, False, words))
        for emit in (None, lambda row: None)
    )
    assert in_batches == one_by_one
    assert in_batches["lanes"][0]["overbilled"] == 3  # Bytes alone would allow them all.


def test_a_stores_latest_probe_is_heard(home):
    sold = "shop/claude-opus-4-8"
    store(home, [made(sold, verdict="inconclusive")])
    against = {"families": ("qwen",), "disagrees": True, "finding": True}
    with Database(home.store) as database, database.write() as connection:
        for day, outcome, facts in ((2, "named", against), (1, "named", {}), (3, "failed", {})):
            when = {"id": f"p{day}", "time": f"2026-01-0{day}T00"}
            add_probe(
                connection, Probe(**when, model=sold, outcome=outcome, sentence="Q.", **facts)
            )
    (lane,) = json.loads(command(home, "audit", home.database, "--json").stdout)["lanes"]
    assert (lane["verdict"], lane["family"]) == ("suspect", "qwen")
    for kind in ("probe", "suspect"):
        printed = command(home, "audit", home.database, "--fail-on", kind, status=1).stdout
        assert printed.count("Probed on 2026-01-02. Q.") == 1


def claude_code(said, billed):
    head = {"type": "assistant", "sessionId": "s", "parentUuid": None}
    message = {"id": "m", "model": "house"}
    halves = [[{"type": "text", "text": half}] for half in (said[:9], said[9:])]
    ending = {"stop_reason": "end_turn", "usage": {"output_tokens": billed}}
    first = message | {"content": halves[0], "usage": {"output_tokens": 1}}
    return [
        head | {"message": first},
        head | {"message": message | {"content": halves[1]} | ending},
    ]


def codex(said, billed):
    def count(output):
        usage = {"output_tokens": output + 640, "reasoning_output_tokens": 640}
        payload = {"type": "token_count", "info": {"last_token_usage": usage}}
        return {"type": "event_msg", "payload": payload}

    item = {"type": "message", "role": "assistant", "content": [{"text": said}]}
    # The count before is said again, and a later one is the next response's.
    stale = count(1)
    return [stale, {"type": "response_item", "payload": item}, stale, count(billed), count(2)]


def opencode(said, billed):
    tokens = {"total": 105 + billed, "input": 5, "output": billed, "reasoning": 100}
    info = {"role": "assistant", "modelID": "house", "finish": "stop", "tokens": tokens}
    message = {"info": info, "parts": [{"type": "text", "text": said}]}
    return [{"info": {"id": "ses_1"}, "messages": [message]}]


def pi(said, billed):
    message = {"role": "assistant", "api": "a", "provider": "p", "stopReason": "stop"}
    content = {"content": [{"type": "text", "text": said}], "usage": {"output": billed}}
    return [{"type": "message", "message": message | content}]


@pytest.mark.parametrize("log", [claude_code, codex, opencode, pi])
def test_an_agents_answer_is_set_against_its_bill(audit, monkeypatch, log):
    samples, measured = [], Counting.measured

    def keep(self, response, *rest):
        samples.append(response.sample())
        return measured(self, response, *rest)

    monkeypatch.setattr(Counting, "measured", keep)
    cases = [(ANSWER, 80), (ANSWER, 5000), ("[removed from the log]", 5000)]
    overbilled = [audit(lines(log(*case)))[0][0]["overbilled"] for case in cases]
    first = samples[0]
    assert (first.text, first.output_tokens - (first.reasoning_tokens or 0)) == (ANSWER, 80)
    # pi keeps no count of hidden reasoning, which would explain the bill.
    assert overbilled == [False, log is not pi, False]


@pytest.mark.slow
def test_the_stores_own_measurements_are_read(audit, byline, lane):
    double = lane("moonshot")
    double.script += [Turn(ANSWER)]
    byline("run", "Hi", "--model", double.name)
    (row,), found = audit(byline.home.database)
    assert (row["lane"], row["overbilled"]) == (double.name.partition("/")[0], False)
    assert found.report.wants_tokenizers  # Its transcript could have been counted.

    numbers = json.dumps({"overbilling": {"billed": 900, "most": 400}})
    with closing(sqlite3.connect(byline.home.database)) as store, store:
        store.execute(
            "INSERT OR REPLACE INTO measurements VALUES (?, '', '', ?)", (row["id"], numbers)
        )
    assert [alert.kind for alert in audit(byline.home.database)[1].report.alerts] == ["overbilled"]
