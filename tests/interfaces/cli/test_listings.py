import sqlite3

import pytest

from tests.doubles import Turn

pytestmark = pytest.mark.slow


@pytest.fixture
def sessions(byline, lane):
    ids = []
    for double in (lane("anthropic"), lane("openai")):
        double.script = [Turn(f"From {double.name}.")]
        ids.append(byline.run(f"Ask {double.name}", "--model", double.name)["session"])
    return ids


def test_models_tells_catalogue_usable_and_used_apart(byline, sessions):
    byline.configure('[models."openai/mine"]\nvendor = "me"\n[aliases]\nfast = "openai/mine"')
    rows = {row["model"]: row for row in byline.rows("models")}
    expected = {
        "anthropic/claude-opus-4-8": (True, True, True),
        "anthropic/claude-haiku-4-5": (True, True, False),
        "openai/mine": (False, True, False),
        **dict.fromkeys(
            ["azure/gpt-5.5", "codex/gpt-5.6-luna", "fireworks/kimi-k3", "chat/kimi-k3"],
            (True, False, False),
        ),
    }
    assert {
        name: tuple(rows[name][k] for k in ("in_catalogue", "usable", "used")) for name in expected
    } == expected
    assert rows["openai/mine"]["aliases"] == ["fast"]
    assert [name for name, row in rows.items() if row["default"]] == ["local/default"]
    assert "fireworks/kimi-k3" not in byline("models").stdout
    assert "fireworks/kimi-k3" in byline("models", "--all").stdout


def test_receipts_filter_by_session_model_and_time(byline, sessions):
    def found(*filters):
        return [receipt["session"] for receipt in byline.rows("receipts", *filters)]

    later = byline.rows("receipts")[1]["time"]
    assert (
        found("--session", sessions[0][:6]) == found("--model", "claude-opus-4-8") == sessions[:1]
    )
    assert found("--model", "openai/gpt-5.6-sol") == found("--last", "1") == sessions[1:]
    assert (found("--until", later), found("--since", later)) == (sessions[:1], sessions[1:])
    assert found("--since", "1h", "--until", "today") == sessions
    assert "is not a time" in byline("receipts", "--since", "01/02/2026", status=2).stderr


def test_sessions_are_listed_and_shown(byline, sessions):
    first = byline.rows("sessions")[0]
    assert (first["id"], first["models"], first["cost"]) == (
        sessions[0],
        ["anthropic/claude-opus-4-8"],
        0.0015,
    )
    shown = byline("sessions", "show", sessions[1]).stdout
    for line in (
        "you> Ask openai/",
        "[encrypted reasoning] Let me think.",
        "From openai/",
        "— openai/gpt-5.6-sol",
    ):
        assert line in shown


def test_verify_and_doctor_find_an_edited_receipt(byline, sessions):
    byline("use", "openai/gpt-5.5")
    assert "FAULT" not in byline("doctor").stdout
    with sqlite3.connect(byline.home.database) as connection:
        connection.execute("UPDATE ledger SET model = 'local/x' WHERE writer = 2 AND seq = 1")
    assert "Chain 2: row 1 " in byline("verify", status=1).stdout
    assert "FAULT store" in byline("doctor", status=1).stdout
