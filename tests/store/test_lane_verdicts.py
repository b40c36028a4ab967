"""Pooled verdicts from the ledger: long histories, probes, and what becomes of measurements."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from byline.core.config import Settings, load_settings
from byline.core.conversation import timestamp
from byline.llm.fingerprints.counts import Measurement, Overbilling
from byline.llm.fingerprints.probing.result import Probe
from byline.server.reports.served import review, served, served_in, warnings_under_bylines
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.ledger import replies
from byline.store.ledger.doubts import doubts_about
from byline.store.ledger.lane_alerts import alert
from byline.store.ledger.lane_verdicts import Attribution, attributed_to, other_makers
from byline.store.ledger.measurements import add_measurement, unmeasured_answers
from byline.store.ledger.probes import add_probe
from byline.store.ledger.retention import prune
from byline.store.sessions.erasure import erase
from byline.store.sessions.notifications import notifications_after
from tests.evals.experiments.records import made, store

SOLD = "shop/claude-opus-4-8"
SHOP = '[lanes.shop]\nkind = "chat"\nbase_url = "http://127.0.0.1:9/v1"\n'
HONEST = {"verdict": "consistent", "family": "anthropic"}
SWAPPED = {"verdict": "mismatch", "family": "openai"}
BLANK = {"verdict": "inconclusive"}
PADDED = Measurement(overbilling=Overbilling(900, 40))

each_store = pytest.mark.parametrize(
    "home", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)


def history(model, judgements, **fields):
    """An hour apart, from 30 days ago."""
    start = datetime.now(UTC) - timedelta(30)
    return [
        made(model, time=timestamp(start + timedelta(hours=n)), **it | fields)
        for n, it in enumerate(judgements)
    ]


@pytest.fixture
def database(home):
    with Database(home.store) as opened:
        yield opened


@each_store
def test_an_old_change_shows_in_a_sample_and_is_told_of_once(home, database, monkeypatch):
    monkeypatch.setattr(replies, "LATEST", 20)
    store(home, history(SOLD, [HONEST] * 30 + [SWAPPED] * 70))
    (found,) = served(database, home, Settings())
    assert (found.pattern, found.calls, found.examined) == ("changed", 100, 40)
    assert [it.model for it in found.periods] == ["anthropic", "openai"]
    assert [[it.kind for it in alert(database, found)] for _ in range(2)] == [["changed"], []]
    assert [it.title for it in notifications_after(database, 0)] == [SOLD]


def test_a_sample_does_not_miss_a_model_that_takes_every_other_call(home, database, monkeypatch):
    monkeypatch.setattr(replies, "LATEST", 20)
    store(home, history(SOLD, [HONEST, SWAPPED] * 40 + [HONEST] * 20))
    assert served(database, home, Settings())[0].pattern == "mixed"


def test_a_conversation_is_judged_apart_from_another_clients_of_its_name(home, database):
    store(home, history(SOLD, [HONEST] * 2, session="a", token="one"))
    store(home, history(SOLD, [SWAPPED] * 3, session="a", token="two"))
    found = [served_in(database, home, Settings(), "a", it)[0] for it in ("one", "two")]
    assert [(it.family, it.replies, it.warns) for it in found] == [
        ("anthropic", 2, False),
        ("openai", 3, True),
    ]


def test_a_probe_speaks_where_replies_show_nothing(home, database):
    store(home, history(SOLD, [BLANK] * 3))
    facts = {"families": ("qwen",), "disagrees": True, "changed": True, "finding": True}
    probe = Probe(id="p", time=timestamp(), model=SOLD, outcome="named", sentence="Qwen.", **facts)
    with database.write() as connection:
        add_probe(connection, probe)
    (found,) = served(database, home, Settings())
    assert (found.verdict, found.family, found.pattern) == ("suspect", "qwen", "changed")
    assert database.query(attributed_to, Settings(), "qwen", {SOLD}) == [Attribution(SOLD, "qwen")]
    assert database.query(other_makers, Settings(), {SOLD}) == {SOLD: ("qwen",)}
    assert database.query(doubts_about, "a", [SOLD, "shop/other"]) == ([SOLD], [])


def test_the_maker_that_a_name_gives_is_no_other_maker(home, database):
    store(home, history(SOLD, [HONEST] * 3))
    assert database.query(other_makers, Settings(), {SOLD}) == {SOLD: ()}


@pytest.mark.parametrize("entry", ['upstream = "claude-opus-4-8"', 'vendor = "Anthropic"'])
def test_seen_goes_by_the_settings_and_leaves_the_ledgers_verdict_cached(home, database, entry):
    home.config.write_text(f'{SHOP}[models."shop/fast"]\n{entry}\n')
    home.fingerprints.write_text("[families.acme]\nnames = 'muse'\n")
    settings = load_settings(home.config)
    store(home, history("shop/fast", [HONEST, SWAPPED]))
    (before,) = served(database, home, settings)
    assert database.query(other_makers, settings, {"shop/fast"}) == {"shop/fast": ("openai",)}
    assert served(database, home, settings)[0] is before


@each_store
def test_bylines_warn_of_a_conversations_counts_and_then_of_its_lane(home, database):
    def warnings(session):
        doubts = database.query(doubts_about, session, [SOLD])
        return warnings_under_bylines(database, home, Settings(), session, doubts)

    store(home, history(SOLD, [BLANK], session="a", token=None))
    assert warnings("a") == []
    with Driver(database) as driver, driver.transaction("test"):
        numbers = msgspec.json.encode(PADDED).decode()
        columns = "receipt, model, time"
        query = f"INSERT INTO measurements SELECT {columns}, ? FROM ledger WHERE entry = 'opened'"
        driver.run(query, numbers)
    assert warnings("a")[0].startswith(f"{SOLD}, in this conversation:")
    assert warnings("b") == []
    review(database, home, Settings(), [SOLD])
    for (warning,) in map(warnings, "ab"):
        assert warning.startswith(f"{SOLD} may be overbilling.")
    for session in ("a", None):  # It has no transcript.
        assert database.query(unmeasured_answers, SOLD, session, 9) == []


def test_a_probe_of_a_mix_names_the_maker_that_is_not_claimed(home, database):
    store(home, history(SOLD, [BLANK]))
    facts = {"families": ("anthropic", "qwen"), "disagrees": True, "finding": True}
    probe = Probe(id="p", time="2026-01-02T03", model=SOLD, outcome="mixed", sentence="X.", **facts)
    with database.write() as connection:
        add_probe(connection, probe)
    (found,) = served(database, home, Settings())
    assert (found.verdict, found.family) == ("suspect", "qwen")
    assert found.sentence == "Probed on 2026-01-02. X."


@each_store
def test_measurements_go_with_their_session_or_receipt_but_the_maker_is_remembered(home, database):
    (outside,) = store(home, history(SOLD, [SWAPPED]))
    (own,) = store(home, history(SOLD, [BLANK], session="s", token=None))
    columns = "sessions (id, workspace, title, created, updated, length)"
    database.change(lambda it: it.run(f"INSERT INTO {columns} VALUES ('s', '', '', '', '', 0)"))

    def kept():
        return {row[0] for row in database.query(lambda it: it.run("SELECT * FROM measurements"))}

    for receipt in (own, outside):
        add_measurement(database, receipt, PADDED)
    assert kept() == {own, outside}
    alert(database, served(database, home, Settings())[0])
    erase(database, ["s"])
    add_measurement(database, own, PADDED)  # It was still being counted.
    assert kept() == {outside}
    while prune(database, 1):
        pass
    assert kept() == set()
    assert database.query(attributed_to, Settings(), "openai", {SOLD})
