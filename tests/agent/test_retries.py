"""Which failures are retried and after how long, with a fake model and no real waits."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from byline.agent import retries, transcript, turns
from byline.agent.entries import RetryScheduled, encode
from byline.agent.loop import Agent
from byline.core.config import Lane, Limits, Settings
from byline.core.conversation import Failed, Failure, Receipt
from tests.agent.fake_model import Fault, call

NOW = datetime(2026, 1, 1, tzinfo=UTC)
BUSY = Fault("overloaded")


def limit(stepped, **limits):
    stepped.runtime.settings = replace(stepped.runtime.settings, limits=Limits(**limits))


def ending(stepped):
    text, halted = transcript.answer(stepped.session.entries)
    return halted.reason if halted else text


def scheduled(stepped):
    return [it for it in stepped.session.entries if isinstance(it, RetryScheduled)]


def decide(failed, patience=retries.WATCHED, settings=None, draw=0.0):
    policy = retries.RetryPolicy(settings or Settings(), Limits(), patience)
    return policy.after(failed, [], False, NOW, draw)


@pytest.mark.parametrize(
    "kind",
    [
        "rate_limit",
        "overloaded",
        "server",
        "unreachable",
        "timeout",
        "cut",
        "malformed",
        "throttled",
    ],
)
async def test_a_passing_failure_does_not_end_the_turn(stepped, kind):
    await stepped.ask(Fault(kind), "Done.")
    first, second = stepped.model.calls
    assert (ending(stepped), second.request) == ("Done.", first.request)
    assert (first.changes, second.changes) == ((), (f"retried the call (attempt 2, after {kind})",))
    assert [(it.failure, it.attempt, it.attempts) for it in stepped.hooks.waits] == [(kind, 2, 6)]


@pytest.mark.parametrize(
    "kind",
    ["quota", "auth", "bad_request", "not_found", "budget", "killed", "forbidden", "unavailable"],
)
async def test_a_lasting_failure_is_never_retried(stepped, kind):
    await stepped.ask(Fault(kind, retry_after=1))
    assert (ending(stepped), stepped.slept) == ("It failed.", [])


@pytest.mark.parametrize(
    ("origin", "longest"), [("terminal", [1, 2, 4, 8, 16]), ("schedule", [1, 5, 25, 125, 600])]
)
async def test_waits_grow_until_the_attempts_run_out(stepped, origin, longest):
    await stepped.ask(*[BUSY] * 6, origin=origin)
    assert ending(stepped) == "It failed. Gave up after 6 attempts."
    for retry, slept, most in zip(scheduled(stepped), stepped.slept, longest, strict=True):
        assert most / 2 <= retry.wait <= most and 0 <= retry.wait - slept < 5


def test_waits_have_jitter_but_never_undercut_retry_after():
    busy = Failed(Failure("overloaded", "Busy."))
    asked = Failed(Failure("rate_limit", "Slow down.", retry_after=7))
    assert [decide(busy, draw=draw).wait for draw in (0, 0.5)] == [0.5, 0.75]
    assert [decide(asked, draw=draw).wait for draw in (0, 0.5)] == [7, 7.25]


async def test_retries_can_be_turned_off(stepped):
    limit(stepped, retries=0)
    await stepped.ask(BUSY)
    assert ending(stepped) == "It failed."


async def test_each_call_has_its_own_attempts_and_they_are_not_steps(stepped):
    limit(stepped, retries=1, steps=2)
    await stepped.ask(BUSY, [call("plan", steps=["One"], done=0)], BUSY, "Done.")
    assert ending(stepped) == "Done."
    assert [bool(it.changes) for it in stepped.model.calls] == [False, True, False, True]


async def test_only_a_schedule_sits_out_a_long_wait(stepped):
    await stepped.ask(Fault("rate_limit", retry_after=900))
    assert "Try again in 15 min, at 20" in ending(stepped) and stepped.slept == []
    await stepped.ask(Fault("rate_limit", retry_after=900), "Done.", origin="schedule")
    assert ending(stepped) == "Done." and stepped.slept == [pytest.approx(900, abs=5)]


async def test_a_person_who_continues_a_schedules_turn_is_not_kept_waiting(stepped):
    await stepped.ask(Fault("auth"), origin="schedule")
    assert transcript.is_unattended(stepped.session.entries)
    await turns.resume(stepped.session)
    assert not transcript.is_unattended(stepped.session.entries)


async def test_waits_count_towards_the_turns_time(stepped):
    limit(stepped, seconds=100)
    await stepped.ask(*[Fault("rate_limit", retry_after=60)] * 2)
    assert len(stepped.slept) == 1
    assert "(limits.seconds). Try again in 60 s" in ending(stepped)


async def test_failed_attempts_count_towards_the_turns_cost(stepped):
    limit(stepped, cost=1)
    await stepped.ask(*[Fault("cut", cost=0.6)] * 2)
    assert "after 2 attempts. Stopped at $1.2" in ending(stepped)
    assert transcript.cost(stepped.session.entries) == 1.2  # What a parent would be charged.


@pytest.mark.parametrize(
    ("fault", "origin", "attempts"),
    [
        (Fault("malformed"), "terminal", 2),
        (Fault("timeout", seconds=600), "terminal", 1),
        (Fault("timeout", seconds=600), "schedule", 2),
    ],
)
async def test_some_failures_get_less_patience(stepped, fault, origin, attempts):
    await stepped.ask(*[fault] * 6, origin=origin)
    assert len(stepped.model.calls) == attempts


async def test_a_rollout_gets_no_second_try_at_a_malformed_reply(stepped):
    stepped.runtime.retries_malformed = False
    await stepped.ask(Fault("malformed"), "Done.")
    assert ending(stepped) == "It failed."


@pytest.mark.parametrize(
    ("host", "is_retried"),
    [("localhost", False), ("127.0.0.1", False), ("[::1]", False), ("lab.example", True)],
)
def test_a_person_is_told_at_once_that_their_own_server_is_down(host, is_retried):
    settings = Settings(lanes={"lab": Lane("chat", f"http://{host}:8000")})
    receipt = Receipt(id="r-1", time="", requested="", lane="lab", model="lab/x", reason="")
    failed = Failed(Failure("unreachable", "Refused."), receipt)
    assert isinstance(decide(failed, settings=settings), RetryScheduled) == is_retried
    assert isinstance(decide(failed, retries.UNATTENDED, settings), RetryScheduled)


async def test_half_an_answer_is_neither_stored_nor_sent(stepped):
    await stepped.ask(Fault("cut", said="The heron"), BUSY, "Done.")
    assert [it.dropped for it in scheduled(stepped)] == [True, False]
    assert "heron" not in "".join(map(encode, stepped.session.entries))
    assert "heron" not in repr(stepped.model.requests)


async def test_a_summary_is_retried(stepped):
    await stepped.ask("Words. " * 5000)
    await stepped.ask(Fault("context_overflow"), BUSY, "The gist.", "Done.")
    assert [it.purpose for it in stepped.model.calls[1:]] == ["main", "summary", "summary", "main"]
    assert ending(stepped) == "Done."


async def test_a_stop_ends_the_wait(stepped):
    waiting = asyncio.Event()

    async def for_ever(_):
        waiting.set()
        await asyncio.Event().wait()

    await stepped.ask(Fault("auth"))
    await turns.resume(stepped.session)
    stepped.model.script = [BUSY]
    run = asyncio.create_task(Agent(stepped.model, stepped.runtime, for_ever).run(stepped.session))
    await waiting.wait()
    run.cancel()
    await asyncio.wait([run])
    assert (stepped.tags[-2:], ending(stepped)) == (["retry", "halted"], turns.STOPPED)


def test_after_a_crash_only_the_rest_of_the_wait_is_left():
    retry = decide(Failed(Failure("rate_limit", "Slow down.", retry_after=60)))
    moments = (NOW + timedelta(seconds=it) for it in (20, 500, -86_400))
    assert [retries.seconds_until(retry, it) for it in moments] == [40, 0, 60]
