"""What a user stored with a release opens, whole, with today's code."""

import base64
import json
import sys

import pytest
from bs4 import BeautifulSoup

from tests.doubles import Turn, call
from tests.doubles.provider import images_in
from tests.releases import recording, scenario
from tests.releases.differences import lost_values
from tests.releases.installation import CLAUDE, Installation

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("release", recording.RELEASES)]


@pytest.fixture
def upgraded(release, tmp_path, fork_servers, cache, backend):
    """Today's code, with a home that the release made and that nothing has opened since."""
    with Installation(sys.executable, tmp_path, cache, fork_servers) as byline:
        recording.restore_home(byline, release)
        yield byline
        assert byline.rejections == []


@pytest.fixture
def facts(upgraded, release):
    return recording.load(upgraded, release, "facts.json")


def base64_of(facts, *names):
    return [facts["workspace_before"][name]["base64"] for name in names]


def test_nothing_that_the_release_printed_is_lost_or_changed(upgraded, release):
    stored, lost = recording.load(upgraded, release, "stored.json"), []
    printed = upgraded.rows_of_each([it["command"] for it in stored["commands"]])
    for then, rows in zip(stored["commands"], printed, strict=True):
        lost += lost_values(then["rows"], rows, " ".join(then["command"]))
    scenario.remove_repeating_schedules(upgraded)
    with upgraded.serving() as server:
        for then in stored["routes"]:
            lost += lost_values(then["body"], server.request(*then["route"]), str(then["route"]))
        for session, events in stored["events"].items():
            lost += lost_values(events, server.stored_events(session), f"events of {session}")
    assert not lost, "\n".join(lost)


def test_an_old_conversation_goes_on_with_its_images_and_reasoning(upgraded, facts):
    """The double refuses a signature unless all that came before it is as it was."""
    upgraded.anthropic.script = [Turn(calls=[call("recall", query="herons")]), Turn("Still three.")]
    (turn,) = upgraded.rows("run --json", "--session", facts["main_session"], "And now?")
    assert turn["answer"] == "Still three."
    first, second = upgraded.anthropic.requests
    assert list(images_in(first)) == base64_of(facts, "photo.png", "chart.png")
    assert base64_of(facts, "report.pdf")[0] in json.dumps(first)
    assert upgraded.anthropic.returned[0] == facts["main_signatures"]
    assert "The user counts herons." in json.dumps(second["messages"][-1])
    upgraded.run("verify")


def test_a_summarised_or_stopped_conversation_goes_on(upgraded, facts):
    upgraded.anthropic.script = [Turn("Yes."), Turn("It is grey.")]
    upgraded.run("run", "--session", facts["summarised_session"], "Are you sure?")
    upgraded.run("run", "--session", facts["stopped_session"])
    summarised, stopped = upgraded.anthropic.requests
    assert "A draft was written." in json.dumps(summarised)
    assert "Words. Words." not in json.dumps(summarised)
    assert list(images_in(stopped)) == base64_of(facts, "sketch.png")


def test_deleting_one_conversation_leaves_the_same_image_in_another(upgraded, facts):
    upgraded.run("sessions", "delete", facts["approvals_session"], "--yes")
    upgraded.anthropic.script = [Turn("Still three.")]
    upgraded.run("run", "--session", facts["main_session"], "And now?")
    (request,) = upgraded.anthropic.requests
    assert list(images_in(request)) == base64_of(facts, "photo.png", "chart.png")


def test_undo_restores_files_modes_and_empty_folders(upgraded, facts):
    assert scenario.list_files(upgraded.workspace) != facts["workspace_before"]
    (undone,) = upgraded.rows("undo --json")
    assert undone["sessions"] == [facts["main_session"]]
    assert scenario.list_files(upgraded.workspace) == facts["workspace_before"]


def test_undo_names_what_an_old_snapshot_cannot_tell_from_the_users_work(upgraded):
    (upgraded.workspace / "essay.txt").write_text("Mine")
    (undone,) = upgraded.rows("undo --json")
    assert "essay.txt" in undone["removed"] and "essay.txt" in undone["assumed"]
    upgraded.run("undo", "--redo", "--turns", "2")  # The release had undone the draft.
    assert (upgraded.workspace / "essay.txt").read_text() == "Mine"
    assert (upgraded.workspace / "draft.txt").read_text() == "Draft.\n"


def test_the_ledger_verifies_and_private_things_stay_private(upgraded, facts):
    upgraded.run("verify")
    assert "The user keeps a diary." in upgraded.run("memory")
    upgraded.anthropic.script = [Turn(calls=[call("read", path="diary.txt")]), Turn("I cannot.")]
    upgraded.run("run", "Read the diary")
    sent = json.dumps(upgraded.anthropic.requests[-1])
    assert "The user counts herons." in sent
    assert "Dear diary." not in sent and "keeps a diary" not in sent


def test_the_page_has_the_old_images_and_old_tokens_and_grants_still_work(upgraded, facts):
    scenario.remove_repeating_schedules(upgraded)
    with upgraded.serving() as server:
        server.http.get(server.sign_in)
        for session in (facts["main_session"], facts["approvals_session"]):
            page = BeautifulSoup(server.request("GET /c/{}", session), "html.parser")
            served = [server.http.get(it["src"]) for it in page.select("img")]
            pictures = [(it.headers["content-type"], it.content) for it in served]
            assert ("image/png", base64.b64decode(*base64_of(facts, "photo.png"))) in pictures

        upgraded.anthropic.script = [Turn("Fish.")]
        messages = [*facts["client_history"], {"role": "user", "content": "What does it eat?"}]
        chat = {"model": CLAUDE, "reasoning_effort": "high", "messages": messages}
        server.request("POST /v1/chat/completions", token=facts["token"], **chat)
        assert upgraded.anthropic.returned == [facts["client_signatures"]]

        port = scenario.GRANTED_PORT
        start = call("start", command=f"python3 -m http.server {port}", port=port)
        upgraded.anthropic.script = [Turn(calls=[start]), Turn("Started.")]
        server.say(facts["main_session"], text="Serve it")  # This fails if it asks for approval.
        (process,) = server.request("GET /api/sessions/{}", facts["main_session"])["processes"]
        assert process["url"]
