"""From Welcome to a first answer, and Control's forms, with no file edited by hand."""

import json
import tomllib

import pytest
from playwright.sync_api import expect

from byline.store import Database
from byline.store.access import grants
from tests.doubles import DOUBLES, Turn

pytestmark = pytest.mark.slow

OPUS, HAIKU = "anthropic/claude-opus-4-8", "anthropic/claude-haiku-4-5"


@pytest.fixture
def host():
    double = DOUBLES["openrouter"]()
    double.base_url = f"{double.url}/api/v1"
    yield double
    double.close()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def answer(page, words, button):
    """To a question of the server's, which comes with the status 409."""
    expect(dialog := page.get_by_role("dialog")).to_contain_text(words)
    dialog.get_by_role("button", name=button).click()
    assert "409" in page.errors.pop()


def refused(page, words):
    expect(page.get_by_role("alert")).to_contain_text(words)
    assert "400" in page.errors.pop()


def test_a_key_and_a_base_url_are_enough(byline, host, visit, look, tmp_path):
    host.script = [Turn("Hello there.")]
    page = visit("/welcome")
    page.get_by_label("Model").select_option(HAIKU)
    expect(page.locator(".destination").first).to_contain_text(
        "keys/anthropic, and sent only to https://api.anthropic.com"
    )
    page.get_by_label("Base URL").fill(host.base_url)
    page.get_by_label("Key, if it needs one").fill("sk-wrong-0123456789")
    expect(page.locator(".destination").last).to_contain_text(f"sent only to {host.url}")
    look("welcome", only_picture=True)
    press(page, "Connect")
    expect(page.get_by_role("status")).to_contain_text("401")
    assert "`" not in page.get_by_role("status").inner_text()
    page.get_by_label("A new key").fill(host.key)
    press(page, "Try again")
    expect(page.get_by_role("status")).to_contain_text("lists 2 models")
    page.get_by_label("Or type its name").fill("acme/brand-nwe")
    press(page, "Start with this model")
    answer(page, "Did you mean server/acme/brand-new?", "Cancel")
    page.get_by_label("Or type its name").fill("")
    page.get_by_label("Choose a model").select_option("acme/brand-new")
    page.get_by_label("Price in").fill("2")
    page.get_by_label("Price out").fill("$8,50")
    look("welcome-model", only_picture=True)
    press(page, "Start with this model")

    picker = page.get_by_label("Model", exact=True)
    page.get_by_role("switch", name="Private").check()
    expect(picker).to_have_value("local/default")
    assert all(
        it.startswith(("local/", "ollama/"))
        for it in picker.locator("option:enabled").all_text_contents()
    )
    page.get_by_role("switch", name="Private").uncheck()
    picker.select_option("")
    page.get_by_label("Message", exact=True).fill("Hi")
    page.get_by_label("In the folder").fill("/")
    press(page, "Send")
    refused(page, "whole home folder")
    page.get_by_label("In the folder").fill(str(folder := tmp_path / "new" / "project"))
    press(page, "Send")
    expect(page.get_by_role("dialog")).to_contain_text("does not exist yet")
    assert not folder.exists()
    press(page, "Make it")
    expect(page.locator(".reply")).to_contain_text("Hello there.")
    assert folder.is_dir()
    assert tomllib.loads(byline.home.config.read_text()) == {
        "default": "server/acme/brand-new",
        "lanes": {"server": {"kind": "chat", "base_url": host.base_url}},
        "models": {"server/acme/brand-new": {"price": {"input": 2, "output": 8.5}}},
    }

    visit("/control/lanes/server")
    look("lane")
    page.get_by_label("Base URL").fill(host.base_url.replace("127.0.0.1", "localhost"))
    press(page, "Save and try it")
    answer(page, "was not given for http://localhost", "Cancel")
    assert "localhost" not in byline.home.config.read_text()
    visit("/control").get_by_text("Add or replace a key").click()
    page.locator("[name=lane]").select_option("server")
    expect(page.get_by_text("It replaces the key").last).to_be_visible()
    page.get_by_label("Key", exact=True).fill("sk-second")
    press(page, "Store the key")
    expect(page.get_by_text("Replaced the key for server")).to_be_visible()
    page.get_by_label("Edit server").click()
    press(page, "Remove the key of server")
    answer(page, "Your default model", "Remove")
    expect(page.get_by_text("Removed the stored key")).to_be_visible()
    assert not (byline.home.keys / "server").exists()


def test_controls_lose_nothing_and_say_what_they_cover(byline, model, host, visit, look):
    byline.configure(
        f'[lanes.mine]\nkind = "chat"\nbase_url = "{host.base_url}"\nkey_env = "MINE"\n'
        f'# Shared out.\n[routes.smart]\nweights = {{ "{OPUS}" = 3, "{HAIKU}" = 1 }}\n'
        "# Never more.\n[budget]\nday = 5  # Agreed.\n"
    )
    byline.env["MINE"], config = host.key, byline.home.config
    byline("schedules", "add", "Read the news", "--cron", "@daily", "--model", "smart")
    byline("kill", "anthropic")
    page = visit("/welcome")
    page.get_by_role("link", name="Go on with mine").click()
    expect(page.get_by_role("status")).to_contain_text("lists 2 models")
    (byline.home.listings / "mine").unlink()
    expect(visit("/").get_by_label("Model", exact=True)).to_contain_text("mine/acme/brand-new")

    visit("/control").get_by_label("Vendor or model").fill("anthropic/claude-opsu-4-8")
    press(page, "Switch off")
    answer(page, f"Did you mean {OPUS}?", "Switch it off anyway")
    expect(page.get_by_text("May stop nothing", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Switch on anthropic")).to_have_count(0)
    expect(page.get_by_text("that anthropic makes or hosts, on any lane")).to_be_visible()
    look("switches", only_picture=True)

    visit("/control/routes").get_by_text("Edit", exact=True).click()
    route = page.locator("section.card")
    route.get_by_label("Remove row 1", exact=True).click()
    route.get_by_label("Model 2").fill("local/default, mine/acme/brand-new")
    look("route-editor")
    route.get_by_role("button", name="Save the route").click()
    expect(route.locator("> ol > li")).to_have_count(3)
    models = [HAIKU, "local/default", "mine/acme/brand-new"]
    assert tomllib.loads(config.read_text())["routes"]["smart"] == {
        "weights": {HAIKU: 1},
        "models": models,
    }
    press(page, "Remove smart")
    answer(page, "The schedule “Read the news”", "Remove")
    expect(page.get_by_text("No routes yet")).to_be_visible()

    visit("/control/budgets").get_by_label("Dollars a day").fill("")
    config.write_text(config.read_text().replace("day = 5", "month = 40\nday = 6"))
    press(page, "Save")
    answer(page, "Day: now 6. Yours: not set.", "Save mine")
    expect(page.get_by_label("Dollars a month")).to_have_value("40")
    assert tomllib.loads(config.read_text())["budget"] == {"month": 40}
    assert all(it in config.read_text() for it in ("# Shared out.", "# Never more.", "# Agreed."))

    (memory := byline.home.memory).mkdir(exist_ok=True)
    (memory / "MEMORY.md").write_text("".join(f"- Note {n:03} {'x' * 40}\n" for n in range(70)))
    (memory / "trips.md").write_text("- Oslo\n")
    expect(visit("/control/memory").get_by_text("must search for 1")).to_be_visible()
    look("long-memory", only_picture=True)
    page.get_by_label("trips.md").fill("- Oslo\n- Bergen\n")
    page.get_by_label("MEMORY.md").fill("- Short\n")
    (memory / "trips.md").write_text("- Oslo\n- Tromsø\n")
    page.get_by_role("button", name="Save").first.click()
    expect(page.get_by_text("Saved MEMORY.md")).to_be_visible()
    expect(page.get_by_label("trips.md")).to_have_value("- Oslo\n- Bergen\n")
    page.get_by_role("button", name="Save").last.click()
    expect(page.get_by_text("both those changes and yours")).to_be_visible()
    assert (memory / "trips.md").read_text() == "- Oslo\n- Bergen\n- Tromsø\n"

    with Database(byline.home.store) as database:
        grants.grant(database, "host", "birds.example", None)
    page.set_viewport_size({"width": 375, "height": 740})
    page.get_by_text("All sections").click()
    look("sections", only_picture=True)
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Time zone").fill("europe/oslo")
    page.get_by_label("Model for private").select_option("local/default")
    page.get_by_label("Host", exact=True).fill("https://Example.com/page")
    press(page, "Allow")
    expect(page.get_by_label("Remove example.com")).to_be_visible()
    expect(page.get_by_label("Time zone")).to_have_value("europe/oslo")
    press(page, "Save")
    expect(page.get_by_label("Time zone")).to_have_value("Europe/Oslo")
    look("settings")
    press(page, "Revoke birds.example")
    expect(page.get_by_text("where you can take it back")).to_be_visible()
    written = tomllib.loads(config.read_text())
    assert (written["network"], written["privacy"]) == (
        {"allow": ["example.com"]},
        {"model": "local/default"},
    )


def test_slips_are_refused_or_asked_about(byline, host, signed_in):
    byline.configure(
        f'default = "mine/x"\n[lanes.mine]\nkind = "chat"\nbase_url = "{host.base_url}"'
    )
    client, config = signed_in(), byline.home.config
    client.headers["accept"] = "application/json"
    client.post("/control/key", data={"lane": "mine", "key": "sk-old"})
    before = config.read_text()
    for path, fields, words in (
        ("/control/routes", {"name": " ", "models": OPUS}, "needs a name"),
        ("/control/routes", {"name": "a", "model0": "anthropic/claude-opsu-4-8"}, f"mean {OPUS}"),
        ("/control/routes", {"name": "a", "model0": OPUS, "weight0": "-1"}, "no weight"),
        ("/control/default", {"model": f"{OPUS},{HAIKU}"}, "has a comma"),
        ("/control/budgets", {"day": "1"}, "no price for mine/x"),
        ("/control/budgets", {"token": "nobody", "day": "1"}, "No token"),
        ("/control/models", {"lane": "mine", "typed": "x", "input_price": "1"}, "both prices"),
        ("/control/lanes", {"base_url": "example.com"}, "Write the base URL"),
        ("/control/lanes", {"base_url": host.base_url, "name": "openai"}, "already"),
        (
            "/control/lanes",
            {"base_url": host.base_url, "first_party": "on"},
            "Private conversations",
        ),
        ("/control/lanes", {"base_url": host.base_url, "key": "two words"}, "one word"),
        ("/control/lanes/mine/remove", {}, "Your default model"),
        ("/control/settings", {"time_zone": "Europe/Olso", "mode": "auto"}, "mean Europe/Oslo"),
        ("/control/settings", {"private_model": OPUS, "mode": "auto"}, "third party's"),
        ("/workspace", {"workspace": "/etc/new"}, "system folder"),
        ("/workspace", {"workspace": "~/.."}, "whole home folder"),
        ("/workspace", {"workspace": "notes"}, "whole path"),
        ("/workspace", {"workspace": byline.home.root / "new", "make": "yes"}, "Byline's files"),
    ):
        assert words in client.post(path, data=fields).json()["error"]
    assert config.read_text() == before and not (byline.home.root / "new").exists()

    moved = {
        "base_url": host.base_url.replace("127.0.0.1", "localhost"),
        "kind": "chat",
        "key": "sk-new",
    }
    assert client.post("/control/lanes/mine", data=moved).status_code == 303
    assert (byline.home.keys / "mine").read_text() == "sk-new\n"
    token = client.post("/control/lanes/mine/remove").json()["question"]["token"]
    client.post("/control/lanes/mine/remove", data={"agreed": token})
    assert tomllib.loads(config.read_text()) == {} and not (byline.home.keys / "mine").exists()

    drawn = {"appearance": "amber", "name": "Byline", "language": "en"}
    byline.configure('[voice]\nlanguage = "de"')
    client.post("/control/voice", data=drawn | {"name": "Ada", "seen": json.dumps(drawn)})
    assert tomllib.loads(config.read_text())["voice"] == {"language": "de", "name": "Ada"}
    assert f"Did you mean {OPUS}?" in byline("kill", "anthropic/claude-opsu-4-8").stderr
    add = ("schedules", "add", "Read", "--at", "2h", "--model")
    assert f"Did you mean {OPUS}?" in byline(*add, "anthropic/claude-opsu-4-8").stderr
    assert "first-party" in byline(*add, OPUS, "--private", status=2).stderr
