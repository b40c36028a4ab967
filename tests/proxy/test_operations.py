"""Live settings, metrics, traces and retention."""

import gc
import json
import threading
import weakref
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from byline.core.conversation import Receipt, timestamp
from byline.core.system.liveness import FileLiveness
from byline.proxy.clients.client import ClientCall
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.ledger import retention
from byline.store.ledger.receipts import find_receipts, verify
from byline.store.ledger.spending import calls_by_model
from byline.store.ledger.writer import Ledger
from tests.doubles import Turn
from tests.proxy.harness import Gateway, hello
from tests.support import PATIENCE, eventually


def ask(gateway, double, name=None, headers=None):
    double.script.append(Turn("my-answer"))
    return gateway.send("chat", hello("chat", name or double.name, "my-question"), headers)


def metrics(gateway):
    text = gateway.send("/metrics", None, {"authorization": ""}, "GET").text
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@pytest.mark.slow
def test_an_edit_applies_to_the_next_call_and_leaves_a_stream_alone(bare_gateway):
    gateway, go_on = bare_gateway, threading.Event()
    claude, gpt = gateway.lane("anthropic"), gateway.lane("openai")
    gateway.configure(f'[aliases]\nbest = "{claude.name}"')
    claude.script.append(Turn("Whole.", before=lambda: go_on.wait(PATIENCE)))
    with closing(gateway.connect("chat", hello("chat", "best", stream=True))) as connection:
        eventually(lambda: claude.requests)
        gateway.configure(f'[aliases]\nbest = "{gpt.name}"')
        assert ask(gateway, gpt, "best").headers["x-byline-model"] == gpt.name
        go_on.set()
        assert connection.getresponse().read().endswith(b"[DONE]\n\n")
    stored = dict(gateway.sql("SELECT version, settings FROM policies"))
    meant = [json.loads(stored[r.policy])["aliases"]["best"] for r in gateway.receipts()]
    assert meant == [claude.name, gpt.name]


@pytest.mark.slow
@pytest.mark.parametrize(
    "broken",
    [
        "[routes",
        '[routes.r]\nmodels = ["openai/x", "opnai/x"]',
        "[budget]\nday = -1",
        'default = "nowhere"',
        '[aliases]\nbest = "opnai/x"',
    ],
)
def test_a_broken_edit_is_reported_and_the_old_settings_stay(bare_gateway, capsys, broken):
    gpt = bare_gateway.lane("openai")
    ask(bare_gateway, gpt)
    bare_gateway.configure(broken)
    assert ask(bare_gateway, gpt).status == 200
    assert len({receipt.policy for receipt in bare_gateway.receipts()}) == 1
    assert bare_gateway.send("/healthz", method="GET").json["settings_rejected"]
    logged = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    (complaint,) = [line for line in logged if line["event"] == "settings_rejected"]
    assert "config.toml" in complaint["problem"]
    bare_gateway.configure("# Only a comment is new.")
    assert metrics(bare_gateway)["byline_settings_rejected",] == 0
    ask(bare_gateway, gpt)
    assert len({receipt.policy for receipt in bare_gateway.receipts()}) == 1


@pytest.mark.slow
def test_a_file_that_is_empty_for_a_moment_lifts_no_limit(bare_gateway):
    gpt = bare_gateway.lane("openai")
    bare_gateway.configure("[budget]\nmodels = []")
    assert ask(bare_gateway, gpt).status == 403
    bare_gateway.home.config.write_text("")
    assert bare_gateway.send("chat", hello("chat", "local/default")).status == 403
    was = bare_gateway.receipt.policy
    eventually(lambda: bare_gateway.send("/healthz", method="GET").json["policy"] != was)


@pytest.mark.slow
def test_metrics_and_the_log_count_calls_without_their_content(bare_gateway, capsys):
    claude = bare_gateway.lane("anthropic")
    ask(bare_gateway, claude)
    found = metrics(bare_gateway)
    assert found["byline_calls_total", "", "anthropic", claude.name, "ok"] == 1
    assert found["byline_tokens_total", "cache_read", "anthropic", claude.name] == 1000
    assert found["byline_cost_dollars_total", "anthropic", claude.name] == bare_gateway.receipt.cost
    assert found["byline_call_duration_seconds_count", "anthropic", claude.name] == 1
    log = capsys.readouterr().err
    assert json.loads(log.splitlines()[-1])["receipt"] == bare_gateway.receipt.id
    assert "my-" not in log
    stranger = {"authorization": "", "host": "rebound.example"}
    assert bare_gateway.send("/metrics", None, stranger, "GET").status == 401


@pytest.mark.slow
def test_spans_reach_a_collector_without_content(home):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.handle_request, daemon=True).start()
        home.config.write_text(f'[proxy]\ntraces = "http://127.0.0.1:{collector.server_port}"')
        with closing(Gateway(home)) as gateway:
            gateway.send("/healthz", method="GET")
            ask(
                gateway,
                gateway.lane("anthropic"),
                headers={"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"},
            )
    (span,) = (
        ExportTraceServiceRequest.FromString(received[0]).resource_spans[0].scope_spans[0].spans
    )
    attributes = {a.key: a.value.string_value or a.value.int_value for a in span.attributes}
    assert (span.name, span.trace_id.hex()) == ("chat claude-opus-4-8", "ab" * 16)
    assert (attributes["gen_ai.provider.name"], attributes["gen_ai.usage.input_tokens"]) == (
        "anthropic",
        1100,
    )
    assert b"my-" not in received[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "left", "sound"),
    [
        ("SELECT 1", 2, True),
        ("UPDATE ledger SET cost = 9 WHERE seq = 4", 3, False),  # Retention must not erase it.
    ],
)
def test_retention_keeps_chains_verifiable_and_totals_whole(
    bare_gateway, monkeypatch, damage, left, sound
):
    gateway, gpt = bare_gateway, bare_gateway.lane("openai")
    for _ in range(5):
        ask(gateway, gpt)
    cutoff = gateway.receipts()[3].time
    gateway.sql(damage)
    monkeypatch.setattr(retention, "oldest_kept", lambda *_: cutoff)
    monkeypatch.setattr(retention, "_ROWS_AT_ONCE", 2)
    stale = gateway.database.query(retention.expired_span, 30)
    while retention.prune(gateway.database, 30):
        pass
    gateway.database.change(retention.remove, stale)  # As a slower proxy would.
    assert len(gateway.receipts()) == left
    ask(gateway, gpt)
    assert (verify(gateway.database).problems == []) == sound
    assert calls_by_model(gateway.database) == {gpt.name: 6}
    gateway.sql("DELETE FROM ledger WHERE seq = 7")
    assert "a row is missing" in str(verify(gateway.database).problems)


def test_retention_does_not_reopen_a_receipt_that_another_writer_closed(home, monkeypatch):
    monkeypatch.setattr(retention.random, "shuffle", list.sort)  # The closing chain is tried first.

    def receipt(name):
        return Receipt(id=name, time=timestamp(), requested="m", lane="a", model="a/m", reason="")

    with (
        Database(home.database) as database,
        Driver(database) as driver,
        FileLiveness(home.run) as one,
    ):
        survivor = Ledger(driver, one)
        with driver.transaction(), survivor.writing() as batch:
            batch.open(receipt("r-1"))
            batch.close(receipt("r-1"))
        with (
            FileLiveness(home.run) as two,
            driver.transaction(),
            Ledger(driver, two).writing() as batch,
        ):
            batch.open(receipt("r-2"))
        with driver.transaction(), survivor.writing() as batch:
            assert survivor.close_abandoned(batch) == 1
        while retention.prune(database, 0):
            assert [r.status for r in find_receipts(database)] in ([], ["interrupted"])
        assert (driver.run("SELECT * FROM ledger"), verify(database).problems) == ([], [])


def test_an_idle_proxy_holds_nothing_of_its_last_call(bare_gateway, monkeypatch):
    calls, init = [], ClientCall.__init__

    def noting(call, *arguments):
        calls.append(weakref.ref(call))
        init(call, *arguments)

    def is_freed():
        gc.collect()
        return calls[0]() is None

    monkeypatch.setattr(ClientCall, "__init__", noting)
    assert ask(bare_gateway, bare_gateway.lane("openai")).status == 200
    eventually(is_freed)
