"""Commands that call no model, run without starting a process."""

import re
from functools import partial

import pytest

from tests.commands import command


@pytest.fixture
def cli(home):
    return partial(command, home)


def test_a_token_is_never_stored_and_its_name_is_free_only_once_revoked(cli, home):
    token = cli("tokens", "create", "Laptop", "--first-party").stdout
    assert re.fullmatch(r"byl_\w{48}\n", token)
    stored = b"".join(path.read_bytes() for path in home.root.glob("*.db*"))
    assert token.strip().encode() not in stored
    assert "already" in cli("tokens", "create", "laptop", status=2).stderr
    assert "Did you mean laptop" in cli("tokens", "revoke", "lapto", status=2).stderr
    cli("tokens", "revoke", "LAPTOP")
    cli("tokens", "create", "laptop")
    first, second = cli("tokens", "list", "--json").rows
    assert first["first_party"] and first["revoked"]
    assert not second["first_party"] and not second["revoked"]


def test_use_refuses_an_unknown_model_and_changes_nothing(cli, home):
    before = home.config.exists() and home.config.read_text()
    assert "Did you mean openai/gpt-5.5" in cli("use", "opnai/gpt-5.5", status=2).stderr
    assert (home.config.exists() and home.config.read_text()) == before


@pytest.fixture
def no_wait_after_a_kill(monkeypatch):
    monkeypatch.setattr("byline.interfaces.cli.models.kill.WATCH_SECONDS", 0)


def test_a_kill_works_while_the_settings_are_broken(cli, home, no_wait_after_a_kill):
    with home.config.open("a") as config:
        config.write("[lanes.work")
    assert "could not be checked" in cli("kill", "work").stderr
    assert cli("kill", "--json").rows[0]["in_force"]


def test_a_switch_can_be_lifted_after_its_lane_has_gone(cli, home, no_wait_after_a_kill):
    home.config.write_text('[lanes.work]\nkind = "chat"\nbase_url = "http://127.0.0.1:1"')
    cli("kill", "lane:work")
    cli("kill", "openai")
    home.config.write_text("")
    assert "Still off: openai." in cli("revive", "Work").stderr
    assert "anthropic is not switched off" in cli("revive", "anthropic", status=2).stderr
    assert [(row["action"], row["in_force"]) for row in cli("kill", "--json").rows] == [
        ("kill", False),
        ("kill", True),
        ("revive", False),
    ]


def test_nothing_is_scheduled_in_a_folder_that_cannot_be_a_workspace(cli, home, tmp_path):
    add = partial(cli, "schedules", "add", "Tidy up", "--at", "2h", "--workspace", status=2)
    assert "is not a folder" in add(tmp_path / "missing").stderr
    assert "holds Byline's files" in add(home.root).stderr
    assert cli("schedules", "--json").rows == []
