"""The ledger's sums, running an experiment, and consent to training, all on the page."""

import tomllib
from datetime import UTC, datetime, timedelta

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from byline.core.config import load_settings
from byline.core.config.settings import Experiment
from byline.core.conversation import timestamp
from byline.store import Database
from byline.store.ledger.retention import prune
from tests.doubles import Turn
from tests.evals.experiments.records import MISMATCH, in_arm, made, store
from tests.interfaces.web.forms import confirm

pytestmark = pytest.mark.slow

RESOLD, OWN = "reseller/claude-opus-4-8", "lab/qwen3:8b"
LANES = '[lanes.reseller]\nkind = "ollama"\n[lanes.lab]\nkind = "ollama"\n'
UNPRICED = '[lanes.mine]\nkind = "chat"\nbase_url = "http://127.0.0.1:9/v1"\n'


def ago(days):
    return timestamp(datetime.now(UTC) - timedelta(days))


def words(element):
    return " ".join(element.get_text(" ").split())


def test_each_filter_changes_every_sum_and_the_past_is_not_rewritten(byline, signed_in):
    home = byline.home
    home.root.mkdir(exist_ok=True)
    home.config.write_text(LANES)
    calls = [
        made(OWN, time=ago(20), cost=1.0, duration_ms=9000),
        made(OWN, token="editor", cost=2.0, status="error", duration_ms=2000),
        made(RESOLD, cost=4.0, duration_ms=3000, **MISMATCH),
        made(RESOLD, token=None, cost=8.0, duration_ms=5000),
        made(RESOLD, status="refused", cost=None),
    ]
    oldest = store(home, calls)[0]
    client = signed_in()

    def ledger(query=""):
        return BeautifulSoup(client.get(f"/ledger?{query}").text, "html.parser")

    whole = ledger()
    for query, count, cost, mismatches in (
        ("", 4, 15, 1),
        ("days=7", 3, 14, 1),
        (f"model={OWN}", 2, 3, 0),
        ("client=laptop", 2, 5, 1),
        ("client=(agent)", 1, 8, 0),
        ("problems=1", 2, 6, 1),
        ("problems=1&client=editor", 1, 2, 0),
    ):
        page = ledger(query)
        lead = words(page.select_one(".lead"))
        assert lead.startswith(f"{count} call") and f"${cost}.00" in lead
        rows = [
            [words(it) for it in row.select(".figure")] for row in page.select(".spend tbody tr")
        ]
        assert sum(int(it[0]) for it in rows) == count
        assert sum(float(it[3][1:]) for it in rows) == cost
        bars = [
            [words(it).rpartition(": ")[2] for it in chart.select("title")]
            for chart in page.select(".charts svg")
        ]
        assert sum(map(int, bars[0])) == count and sum(float(it[1:]) for it in bars[1]) == cost
        latency = [words(it.select(".charts svg")[2]) for it in (page, whole)]
        assert not query or latency[0] != latency[1]
        sent = [words(it).split()[0] for it in page.select(".destinations .row > .hint")]
        assert sum(int(it.replace(",", "")) for it in sent) == 1000 * count
        for place in (".mismatches p", ".spend .tag.bad", ".destinations .tag.bad"):
            assert len(page.select(place)) == mismatches

    for path in ("/control", "/control/models"):
        assert ">1 mismatch<" in client.get(path).text

    home.config.write_text(LANES + "first_party = true\n")
    assert "100% went to third parties" in words(ledger())
    (latest,) = store(home, [made(OWN)])
    assert "20% stayed with you" in words(ledger()) and "80% went" in words(ledger())
    assert "Third party" in client.get(f"/receipts/{oldest}").text
    assert ">First-party" in client.get(f"/receipts/{latest}").text

    gone = f'[experiments.x]\nroute = "r"\narms = {{ "{OWN}" = 1, "gone/m" = 1 }}'
    home.config.write_text(f'{LANES}first_party = true\n[routes.r]\nmodels = ["{OWN}"]\n{gone}')
    assert "There is no model gone/m" in client.get("/experiments").text
    slip = {"arm0": RESOLD, "arm1": "lab/qwen3:8bb"}
    assert "knows of no model" in client.post("/experiments/x", data=slip).text
    mended = {
        "arm0": RESOLD,
        "arm1": OWN,
        "weight1": "9",
        "shadow0": "local/default",
        "percent": "20",
    }
    assert client.post("/experiments/x", data=mended).headers["location"] == "/experiments/x"
    assert load_settings(home.config).experiments == {
        "x": Experiment("r", {RESOLD: 1, OWN: 9}, ("local/default",), 0.2)
    }
    assert next(iter(load_settings(home.config).experiments["x"].arms)) == RESOLD
    shown = words(BeautifulSoup(client.get("/control/routes").text, "html.parser"))
    assert f"its own models: {RESOLD}, {OWN}, local/default." in shown
    # A form that names no conversation must not give consent for everyone.
    assert client.post("/control/training", data={"scope": "one", "state": "on"}).status_code == 400

    with Database(home.store) as database:
        while prune(database, 1, datetime.now(UTC) + timedelta(2)):
            pass
    told = words(ledger(f"model={OWN}"))
    assert "100% may have left" in told and "Nothing left" not in told


def test_an_experiment_is_started_changed_and_ended(byline, model, visit, look):
    byline.configure(LANES)
    page = visit("/experiments")
    look("experiment-new", only_picture=True)
    page.get_by_label("Name", exact=True).fill("Trial")
    page.get_by_label("Model 1, the control").fill(model.name)
    page.get_by_text("Start the experiment").click()
    expect(page.get_by_role("alert")).to_contain_text("Name two models")
    page.errors.pop()
    page.get_by_label("Model 2", exact=True).fill(RESOLD)
    page.get_by_label("Model 3, if").fill(OWN)
    page.get_by_text("Start the experiment").click()
    verdict = page.get_by_label("Conclusion")
    expect(verdict).to_contain_text("more rated conversations")

    calls = [in_arm(model.name, "down") for _ in range(56)]
    calls += [in_arm(RESOLD, "up", **MISMATCH) for _ in range(56)]
    calls += [in_arm(OWN, "up", model=model.name) for _ in range(9)]
    receipt = store(byline.home, calls)[0]
    page.reload()
    expect(verdict).to_contain_text(f"{RESOLD} cannot win: 56 of its 56")
    expect(verdict).to_contain_text(f"{OWN} fails")
    expect(page.get_by_text("End and use")).to_have_count(0)
    page.get_by_text("Change the models").click()
    look("experiment-problems")
    page.get_by_label("Model 2", exact=True).fill("")
    page.get_by_text("Save the changes").click()
    expect(page.locator(".tabs [aria-current]")).to_have_text("trial-2")

    again = {"experiment": "trial-2"}
    calls = [in_arm(model.name, "down", **again) for _ in range(40)]
    store(byline.home, calls + [in_arm(OWN, "up", cost=0.002, **again) for _ in range(40)])
    page.reload()
    expect(verdict).to_contain_text("80% less")
    look("experiment-won", only_picture=True)
    confirm(page, "End and use the winner")
    expect(verdict).to_contain_text("Nothing is left to do")
    written = tomllib.loads(byline.home.config.read_text())
    assert (written["default"], written["routes"]["trial"]["models"]) == (
        "trial",
        [OWN, model.name],
    )

    visit("/ledger")
    expect(page.locator(".theirs")).to_contain_text("sold as models by anthropic 56 mismatches")
    look("ledger-mismatches", only_picture=True)
    expect(visit("/seen?by=openai").locator(".mismatches")).to_contain_text("56 answers from")
    look("seen-mismatches", only_picture=True)

    visit(f"/receipts/{receipt}").get_by_label("Score").fill("80")
    page.get_by_text("Give a score").click()
    expect(page.get_by_role("alert")).to_contain_text("from 0, the worst, to 1")
    assert [it["kind"] for it in byline.rows("feedback", receipt)] == ["thumb"]


def test_consent_is_given_and_withdrawn(byline, daemon, lane, visit, look):
    own = lane("ollama", "lab", "first_party = true")
    own.script = [Turn("A bird."), Turn("It wades.")]
    byline("tokens", "create", "laptop")
    session = daemon.start().begin("What is a heron?", model=own.name)
    daemon.finish(session)
    page = visit(f"/c/{session}")
    page.locator(".byline").click()
    page.get_by_text("Consent to training on this").click()
    main, listed = page.locator("main"), page.get_by_role("list", name="Consent")
    expect(main).to_contain_text("0 turns could be exported")
    page.get_by_role("form", name="Consent for a conversation").get_by_role("button").click()
    expect(listed).to_contain_text("What is a heron? On")
    daemon.post(f"/sessions/{session}/messages", text="What does it do?")
    daemon.finish(session)
    page.get_by_role("form", name="Consent for a token").get_by_role("button").click()
    expect(listed).to_contain_text("The token laptop On")
    expect(page.get_by_label("Turns under each").locator("td.figure")).to_have_text(["1", "0"])
    confirm(page, "Turn on for mail")
    expect(listed).to_contain_text("Mail On")
    confirm(page, "Turn on for everyone")
    expect(listed).to_contain_text("Everyone On")
    expect(main).to_contain_text("1 turn could be exported")
    look("training")
    (said,) = byline.rows("consent")
    assert said["mail"] and [it["on"] for it in said["consent"]] == [True] * 3

    confirm(page, "Turn off for everyone")
    expect(listed.locator(".tag")).to_have_text(["Off"] * 4)
    expect(main).to_contain_text("Its consent has been withdrawn")


def test_filters_the_past_and_two_slips_in_a_browser(byline, visit):
    home = byline.home
    home.root.mkdir(exist_ok=True)
    home.config.write_text(LANES)
    store(home, [made(OWN, cost=1.0), made(RESOLD, cost=4.0, **MISMATCH)])
    home.config.write_text(f"{LANES}first_party = true\n{UNPRICED}")
    page = visit("/ledger")
    expect(page.locator("main")).to_contain_text("100% went to third parties")
    expect(page.locator(".lead")).to_contain_text("$5.00")
    page.locator("[name=problems]").select_option("1")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".lead")).to_contain_text("$4.00")
    expect(page.locator(".spend tbody tr")).to_have_count(1)

    home.config.write_text(f'default = "mine/x"\n{home.config.read_text()}')
    visit("/control/budgets").get_by_label("Dollars a day").first.fill("1")
    page.get_by_role("button", name="Save").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("no price for mine/x")

    form = visit("/control/routes").locator("form:has([name=action][value=add])")
    form.evaluate("it => it.closest('details')?.setAttribute('open', '')")
    form.get_by_label("Name", exact=True).fill(" ")
    form.get_by_label("Model 1").fill(OWN)
    form.get_by_label("Name", exact=True).press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("needs a name")
    assert ["409" in page.errors[0], "400" in page.errors[1]] == [True, True]
    page.errors.clear()
