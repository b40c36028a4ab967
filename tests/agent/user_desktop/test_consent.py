"""Who is asked what, how long an answer lasts, and who may not ask."""

import asyncio

import pytest
from msgspec.structs import replace

from byline.agent import turns
from byline.agent.entries import ModeChoice, TurnResumed, UserMessage, encode
from byline.agent.tools.desktop.provider import available
from byline.core.config import Settings
from byline.core.config.settings import PrivacySettings
from byline.core.conversation import Message, Text
from byline.sandbox.user_desktop import stop
from byline.store.access.grants import revoke
from byline.store.sessions.transcripts import post
from tests import doubles
from tests.agent.fake_model import call
from tests.agent.user_desktop.conftest import SETTINGS
from tests.agent.user_desktop.driving import soon
from tests.commands import command

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("user_desktop")]


async def test_a_terminals_question_says_what_it_reaches_and_offers_no_always(scene):
    await scene.start("xterm", "-T", "Its title", "-e", "cat")

    question = await scene.allow("xterm", "no")
    assert scene.last.result.is_error
    assert question.answers == ("no", "once", "session")
    assert "It is a terminal or has one, so it can reach anything" in question.question
    assert question.subject.endswith("/usr/bin/xterm")

    await scene.allow("xterm", "once")
    assert "Its title" in scene.text
    assert "Its title" not in await scene.apps("view")  # The next message has ended that.

    await scene.allow("xterm", "session")
    assert "Its title" in await scene.apps("view")
    await scene.runtime.store.write(revoke, question.subject)
    assert "Its title" not in await scene.apps("view")


async def test_a_terminal_cannot_be_used_while_there_are_private_files(scene, workspace):
    await scene.start("xterm", "-T", "Its title", "-e", "cat")
    await scene.allow("xterm")
    (workspace / "diary").mkdir()
    private = PrivacySettings(paths=(str(workspace / "diary"),))
    await scene.runtime.prepare(replace(SETTINGS, privacy=private), "auto")

    result = await scene.attempt("apps", "focus", window="xterm", desktop="user")

    assert result.is_error and "private files" in result.text
    assert "Its title" not in await scene.apps("view")


async def test_in_ask_mode_the_keys_go_back_to_the_app_after_each_answer(scene, tmp_path):
    await scene.start("xterm", "-class", "Other", "-T", "Go · Byline", "-e", "cat")
    await scene.start("mousepad")
    await scene.allow("mousepad")
    await scene.runtime.store.write(post, scene.rig.session.id, encode(ModeChoice("ask")))

    assert await scene.rig.ask([call("computer", action="type", text="tea")], "Done.") == "waiting"
    await scene.give_keys_to("other")
    await scene.rig.answer("once")
    assert await scene.rig.go_on() == "over"
    await scene.shows("mousepad", "tea")

    await scene.runtime.store.write(post, scene.rig.session.id, encode(ModeChoice("plan")))
    assert "plan mode" in await scene.refused("type", text="cake")


async def test_a_schedule_and_a_subagent_get_nothing(scene):
    look = call("computer", action="screenshot")

    assert await scene.rig.ask([look], "Done.", origin="schedule") == "over"
    assert "only while they are there" in scene.text and not scene.last.result.files

    assert await scene.rig.ask([call("subagent", task="Look")], [look], "No.", "Done.") == "waiting"
    await scene.rig.agent.run(scene.rig.session)
    (result,) = scene.rig.model.requests[-2].messages[-1].results
    assert "A subagent cannot" in result.text and not result.files


@pytest.mark.parametrize("away", [{"attended": False}, {"origin": "channel"}])
async def test_resuming_a_turn_that_nobody_watched_gives_it_nothing(scene, away):
    rig = scene.rig
    await turns.begin(rig.session, UserMessage(Message("user", (Text("Go"),)), **away))
    await turns.halt(rig.session)
    await rig.session.append(TurnResumed())
    rig.model.script = [[call("computer", action="screenshot")], "Done."]

    assert await rig.go_on() == "over"
    assert "only while they are there" in scene.text and not scene.last.result.files


async def test_it_is_off_by_default_and_in_a_private_session(scene):
    runtime = scene.runtime
    assert [it.name for it in available(runtime)] == ["user"]
    runtime.private = True
    assert not available(runtime)
    runtime.private, runtime.settings = False, Settings()
    assert not available(runtime)


async def test_through_the_api_it_needs_somebody_there_and_a_cancel_frees_it(
    scene, harness, byline, home
):
    byline.configure("[user_desktop]\nenabled = true")
    await scene.start("xterm", "-T", "Its title", "-e", "cat")
    focus = doubles.call("apps", action="focus", window="xterm", desktop="user")

    assert "only while they are there" in (await harness.do(focus)).results[0]
    assert "Its title" not in harness.sent_out

    session = await harness.new()
    wait = doubles.call("computer", action="wait", seconds=300)
    harness.cloud.script += [doubles.Turn(calls=[focus]), doubles.Turn(calls=[wait])]
    turn = asyncio.create_task(harness.say(session, "Go", ["session"]))

    async def was_shown():
        return "Its title" in harness.sent_out

    async def is_free():
        return not stop.is_in_use(home)

    await soon(was_shown)
    await soon(scene.has_sign)
    await harness.post(session, "cancel")

    assert [kind for kind, _ in (await turn).questions] == ["unconfined_app"]
    await soon(is_free)


async def test_a_refusal_stays_out_of_exports_and_the_next_call_stays_on_this_desktop(
    scene, harness, byline, home
):
    byline.configure("[user_desktop]\nenabled = true")
    command(home, "consent", "on")
    await scene.start("mousepad")
    await scene.start("xterm", "-e", "cat")
    session = await harness.new(model=harness.own.name)
    harness.own.script = [
        doubles.Turn("Good day."),
        doubles.Turn(calls=[doubles.call("apps", action="focus", window="xterm", desktop="user")]),
        doubles.Turn(calls=[doubles.call("apps", action="view")]),
        doubles.Turn("Done."),
    ]
    await harness.say(session, "Hello")
    refused, viewed = (await harness.say(session, "Go", ["no"])).results[-2:]

    assert "bin/xterm" in refused and 'of "mousepad"' in viewed
    assert "blanked" in viewed and "use the keys" not in viewed
    for form in ("sft", "atif"):
        exported = command(home, "export", "--format", form).stdout
        assert "Good day." in exported and "bin/xterm" not in exported
