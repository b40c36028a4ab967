"""What lanes serve, on the page and in the API."""

import pytest
from playwright.sync_api import expect

from byline.core.config import load_settings
from byline.server.reports.served import served
from byline.store import Database
from byline.store.ledger.lane_alerts import alert
from byline.store.ledger.measurements import add_measurement
from tests.evals.experiments.records import store
from tests.store.test_lane_verdicts import BLANK, HONEST, PADDED, SOLD, SWAPPED, history

pytestmark = pytest.mark.slow


def test_a_warning_leads_from_the_inbox_to_the_timeline(byline, daemon, visit, look):
    home = byline.home
    byline.configure('[lanes.shop]\nkind = "chat"\nbase_url = "http://127.0.0.1:9/v1"')
    blend = [{"verdict": "unmasked", "family": it} for it in ("google", "google", "anthropic")]
    receipts = store(home, history(SOLD, [HONEST] * 9 + [SWAPPED] * 5, session="work"))
    store(
        home,
        history("shop/house-blend", blend * 4) + history("shop/claude-haiku-4-5", [HONEST] * 4),
    )
    (padded,) = store(home, history("shop/kimi-k3", [BLANK]))
    with Database(home.store) as database:
        add_measurement(database, padded, PADDED)
        for verdict in served(database, home, load_settings(home.config)):
            alert(database, verdict)

    page = visit("/inbox")
    look("served-inbox", only_picture=True)
    page.get_by_role("link", name=SOLD).click()
    expect(page.locator(".served")).to_contain_text("a change from anthropic to openai")
    look("served-ledger", only_picture=True)
    visit("/control")
    expect(page.locator(".served .tag")).to_have_text(["Changed", "Mixed", "Overbilled", "Steady"])
    look("served-lanes")
    visit(f"/receipts/{receipts[0]}")
    expect(page.locator("dt:text('In this conversation') + dd")).to_contain_text("Warning")
    look("served-receipt", only_picture=True)
    listed = page.request.get(f"{daemon.url}/api/lanes").json()
    assert [it["pattern"] for it in listed] == ["changed", "mixed", "inconclusive", "steady"]
