"""What a model is told of its situation."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from byline.agent.situation import time_passed
from byline.core.config import Settings
from byline.core.conversation import timestamp
from tests.doubles import Turn


async def first_request(harness, answers=None):
    harness.cloud.script.append(Turn("Hi."))
    await harness.say(await harness.new(), "Hello", answers)
    return harness.cloud.requests[-1]


@pytest.mark.slow
async def test_the_prompt_gives_the_situation(harness, workspace):
    subprocess.run(["git", "init", "-q", "-b", "topic", workspace], check=True)
    harness.put("unsaid.txt", "draft")
    request = await first_request(harness, answers=[])
    system = request["system"][0]["text"]
    assert f"Workspace: {workspace}" in system
    assert "branch topic, with 1 uncommitted change" in system and "unsaid" not in system
    assert "cloud/claude-opus-5-5 ($" in system
    assert "unattended" not in system and "Virtual environment" not in system


@pytest.mark.slow
async def test_the_prompt_knows_a_linked_worktree_and_its_virtual_environment(
    harness, workspace, tmp_path
):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-C", tmp_path / "main"]
    subprocess.run(["git", "init", "-q", tmp_path / "main"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "First"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", "-b", "topic", workspace], check=True)
    harness.put(".venv/pyvenv.cfg", "home = /usr/bin\n")
    system = (await first_request(harness))["system"][0]["text"]
    assert "branch topic, with 1 uncommitted change" in system
    assert "Run .venv/bin/python" in system


@pytest.mark.slow
async def test_a_run_with_nobody_there_is_told_so(harness):
    assert "started unattended" in (await first_request(harness))["system"][0]["text"]


def test_the_time_is_told_again_only_after_a_pause():
    settings, now = Settings(timezone="Asia/Tokyo"), datetime.now(UTC)
    assert time_passed(timestamp(now - timedelta(minutes=5)), settings) == []
    (note,) = time_passed(timestamp(now - timedelta(days=2)), settings)
    assert "(Asia/Tokyo)" in note.text
