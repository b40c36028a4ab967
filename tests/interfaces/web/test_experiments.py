import pytest
from playwright.sync_api import expect

from tests.doubles import Turn
from tests.support import eventually

pytestmark = pytest.mark.slow


def test_an_answer_is_rated_and_set_beside_its_shadow(byline, daemon, lane, visit):
    real, shadow = lane("anthropic"), lane("ollama")
    byline.configure(
        f'[routes.smart]\nmodels = ["{real.name}"]\n'
        f'[experiments.trial]\nroute = "smart"\nshadows = ["{shadow.name}"]'
    )
    real.script, shadow.script = [Turn("A bird.")], [Turn("A <b>wading</b> bird.")]
    session = daemon.start().begin("What is a heron?", model="smart")
    daemon.finish(session)
    eventually(
        lambda: [it["status"] for it in daemon.get(f"/sessions/{session}/receipts")] == ["ok"] * 2
    )

    def said():
        return [(it["kind"], it["value"]) for it in byline.rows("feedback")]

    page = visit(f"/c/{session}")
    expect(page.locator(".byline")).to_contain_text(f"Also sent to {shadow.name}")
    page.get_by_label("Bad answer").click()
    expect(page.get_by_label("Bad answer")).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(page.get_by_label("Bad answer")).to_have_attribute("aria-pressed", "true")
    assert said() == [("thumb", 0)]

    page.locator(".byline").click()
    drawer = page.get_by_role("dialog")
    expect(drawer).to_contain_text("A <b>wading</b> bird.")
    drawer.get_by_label("Score").fill("0.4")
    drawer.get_by_text("Give a score").click()
    expect(drawer).to_contain_text("Its score is 0.4.")
    drawer.get_by_label("Better than the answer").click()
    expect(drawer).to_contain_text("You found it better")
    assert said() == [("score", 0.4), ("preference", 1)]

    drawer.get_by_text("Prefer it to another answer").click()
    drawer.get_by_label("The other answer's receipt").fill("r-0")
    drawer.get_by_text("Prefer this one").click()
    expect(drawer.get_by_role("alert")).to_contain_text("no receipt 'r-0'")
    assert "404" in page.errors.pop()

    drawer.get_by_role("link", name="trial").click()
    expect(page.locator("main")).to_contain_text("not enough data")
    plot = page.locator(".intervals").first
    expect(plot.locator("strong")).to_have_text(["0.40", "-"])
    assert [it.get_attribute("cx") for it in plot.locator("circle").all()] == ["40.0%"]
    expect(page.locator(".intervals").nth(1)).to_contain_text("100.0%")

    visit(f"/c/{session}")
    for pressed in ("true", "false"):
        page.get_by_label("Good answer").click()
        expect(page.get_by_label("Good answer")).to_have_attribute("aria-pressed", pressed)
    assert said() == [("preference", 1)]
