import asyncio
import threading

import pytest

from byline.agent.entries import UserMessage
from byline.core.conversation import Message, Text
from tests.doubles import Turn, bash, call, refusal

pytestmark = pytest.mark.slow

SCHEDULING = Turn(calls=[call("schedule", task="Rest", at="2h")])


async def test_one_call_gives_the_answer_and_an_earlier_turn_keeps_its_own(api, model):
    model.script = [bash("echo hi"), Turn("First."), Turn("Second.")]
    session = await api.new()
    assert (await api.get(f"{session}/turn"))["state"] == "idle"
    first = await api.post(f"{session}/turn", text="One")
    second = await api.post(f"{session}/turn", text="Two")
    facts = [(it["state"], it["answer"], len(it["bylines"])) for it in (first, second)]
    assert facts == [("completed", "First.", 2), ("completed", "Second.", 1)]
    assert await api.get(f"{session}/turn?start={first['start']}") == first
    await api.get(f"{session}/turn?start={first['start'] + 1}", 404)
    await api.post(f"{session}/turn", 400, text="/private")


async def test_neither_the_time_limit_nor_hanging_up_stops_the_turn(api, model):
    release = threading.Event()
    model.script = [Turn("Late.", before=lambda: release.wait(60))]
    session = await api.new()
    turn = await api.post(f"{session}/turn?wait=0.05", 202, text="Go")
    assert (turn["state"], turn["answer"]) == ("running", "")
    assert (await api.get(f"{session}/turn", 202))["state"] == "running"
    impatient = asyncio.create_task(api.get(f"{session}/turn?wait=60"))
    await asyncio.sleep(0.1)
    impatient.cancel()
    release.set()
    assert (await api.get(f"{session}/turn?wait=60"))["answer"] == "Late."


async def test_a_question_ends_the_wait_and_stays_open(api, model):
    model.script = [SCHEDULING, Turn("Done."), SCHEDULING, Turn("Not allowed.")]
    session = await api.new()
    turn = await api.post(f"{session}/turn", 202, text="Go")
    (approval,) = turn["approvals"]
    assert (turn["state"], approval["kind"]) == ("waiting", "schedule")
    await api.post(f"/approvals/{approval['id']}", 204, answer="once")
    assert (await api.get(f"{session}/turn?wait=60"))["answer"] == "Done."
    assert (await api.post(f"{session}/turn?attend=false", text="Go"))["answer"] == "Not allowed."
    assert len(await api.get("/schedules")) == 1


async def test_a_stopped_turn_says_why(api, byline, model):
    byline.configure("[limits]\nsteps = 2")
    session = await api.new()
    for reason, script in (
        ("error", [refusal(400, "No such thing")]),
        ("length", [Turn("Half", truncated=True)]),
        ("limit", [bash("echo 1"), bash("echo 2"), Turn("That is as far as I got.")]),
    ):
        model.script = script
        turn = await api.post(f"{session}/turn", text="Go")
        assert (turn["state"], turn["stop_reason"]) == ("stopped", reason) and turn["error"]
    model.script = [Turn("So", stall=True)]
    await api.post(f"{session}/messages", text="Go")
    await api.post(f"{session}/cancel", 204)
    assert (await api.get(f"{session}/turn"))["stop_reason"] == "cancelled"


async def test_a_turn_that_a_crash_cut_short_is_no_success(serving, byline):
    byline.begin(UserMessage(Message("user", (Text("Go"),))))
    async with serving() as api:
        (session,) = await api.get("/sessions")
        turn = await api.get(f"/sessions/{session['id']}/turn", 202)
    assert turn["state"] == "interrupted"
