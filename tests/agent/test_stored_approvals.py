"""An approval is for one exact deed, and is kept in the transcript."""

from datetime import UTC, datetime, timedelta

import pytest

from byline.agent import approvals as agent_approvals
from byline.agent import turns
from byline.agent.approvals import Connect
from byline.agent.details import NotAllowed
from byline.agent.loop import Agent
from byline.core.conversation import ToolCall, timestamp
from byline.core.conversation.approval import ApprovalDecision
from byline.core.errors import NotFound, UsageError
from byline.store.sessions.approvals import add_approval, answer
from byline.store.sessions.network_log import list_visits
from byline.store.sessions.schedules import list_schedules
from examples import expenses
from tests.agent.fake_model import call


def tea(dollars=5):
    return [call("expense", dollars=dollars, item="tea")]


@pytest.fixture
def book(workspace):
    return lambda: (workspace / expenses.BOOK).read_text() if any(workspace.iterdir()) else ""


@pytest.fixture
def a_week_later(monkeypatch):
    def jump():
        later = datetime.now(UTC) + timedelta(days=7)

        class Clock(datetime):
            now = staticmethod(lambda zone: later)

        monkeypatch.setattr(agent_approvals, "timestamp", lambda at=later: timestamp(at))
        monkeypatch.setattr("byline.agent.tools.dispatch.datetime", Clock)

    return jump


async def test_step_waits_and_a_new_agent_goes_on_from_the_transcript(stepped, book):
    assert await stepped.ask(tea(), "Done.") == "waiting"
    assert stepped.question.details == {"dollars": 5, "item": "tea"}
    assert await stepped.go_on() == "waiting" and book() == ""
    assert len(stepped.hooks.announced) == 1
    await stepped.answer("once")
    stepped.agent = Agent(stepped.model, stepped.runtime)
    assert await stepped.go_on() == "over" and book() == "- $5.00 for tea\n"
    assert stepped.tags[3:] == [
        "approval_requested",
        "approval_decided",
        "started",
        "ran",
        "answered",
    ]


async def test_a_no_is_typed_and_nothing_is_done(stepped, book):
    await stepped.ask(tea(), "Very well.")
    await stepped.answer("no")
    assert await stepped.go_on() == "over" and book() == ""
    assert stepped.results[0].details == NotAllowed()


async def test_a_deed_is_once_only_unless_its_kind_allows_more(stepped):
    await stepped.ask(tea(), tea(5000), "Done.")
    with pytest.raises(UsageError, match="no, once"):
        await stepped.answer("always")
    await stepped.answer("once")
    assert await stepped.go_on() == "waiting" and "$5,000.00" in stepped.question.question


async def test_a_yes_does_not_carry_over_to_a_reply_that_reuses_the_calls_id(stepped):
    same = [ToolCall("0", "expense", '{"dollars": 5, "item": "tea"}')]
    await stepped.ask(same, same, "Done.")
    await stepped.answer("once")
    assert await stepped.go_on() == "waiting" and len(stepped.results) == 1


async def test_a_deed_that_changed_after_the_yes_is_asked_about_again(stepped, book, monkeypatch):
    await stepped.ask(tea(), "Done.")
    await stepped.answer("once")

    async def at_a_new_price(self, context):
        await context.require(expenses.RecordExpense(5000, self.item))

    monkeypatch.setattr(expenses.AddExpense, "authorize", at_a_new_price)
    assert await stepped.go_on() == "waiting" and book() == ""
    assert stepped.question.details["dollars"] == 5000


async def test_only_the_first_answer_counts(stepped, book):
    await stepped.ask(tea(), "Done.")
    await stepped.answer("no")
    with pytest.raises(NotFound):
        await stepped.answer("once")
    assert await stepped.go_on() == "over" and book() == ""


async def test_a_question_that_expires_is_a_no(stepped, a_week_later):
    await stepped.ask(tea(), "Very well.")
    a_week_later()
    assert await stepped.go_on() == "over"
    assert "did not answer in time" in stepped.results[0].result.text


async def test_a_yes_that_was_not_used_in_time_is_asked_for_again(stepped, book, a_week_later):
    await stepped.ask(tea(), "Done.")
    await stepped.answer("once")
    a_week_later()
    assert await stepped.go_on() == "waiting" and book() == ""


async def test_stopping_withdraws_the_question_and_going_on_asks_again(stepped):
    await stepped.ask(tea(), "Done.")
    first = stepped.question
    await turns.halt(stepped.session)
    assert stepped.question is None
    await turns.resume(stepped.session)
    assert await stepped.go_on() == "waiting" and stepped.question.id != first.id


async def test_a_new_message_leaves_no_question_open(stepped, book):
    await stepped.ask(tea())
    assert await stepped.ask("Never mind.") == "over"
    assert stepped.question is None and book() == ""


async def test_a_delay_counts_from_when_the_user_was_asked(stepped):
    await stepped.ask([call("schedule", task="Rest", at="2h")], "Done.")
    asked = datetime.fromisoformat(stepped.question.requested)
    await stepped.answer("once")
    assert await stepped.go_on() == "over"
    (made,) = await stepped.runtime.store.read(list_schedules)
    assert datetime.fromisoformat(made.next) == asked + timedelta(hours=2)


async def test_a_fetch_that_was_denied_never_begins(stepped):
    await stepped.ask([call("fetch", url="http://birds.test/")], "Very well.")
    await stepped.answer("no")
    assert await stepped.go_on() == "over" and "started" not in stepped.tags
    assert stepped.results[0].details == NotAllowed()
    (logged,) = await stepped.runtime.store.read(list_visits, None)
    assert (logged["host"], logged["allowed"]) == ("birds.test", False)


async def test_a_yes_that_comes_after_a_schedules_time_makes_none(stepped, monkeypatch):
    await stepped.ask([call("schedule", task="Rest", at="2h")], "Too late.")
    await stepped.answer("once")
    monkeypatch.setattr("byline.agent.tools.schedule._LATE", timedelta(hours=-3))
    await stepped.go_on()
    assert "too late" in stepped.results[0].result.text
    assert await stepped.runtime.store.read(list_schedules) == []


async def test_the_question_of_a_command_whose_process_died_grants_nothing(stepped):
    asked = agent_approvals.approval_for(Connect("birds.test"), datetime.now(UTC))

    def answer_it(database):
        with database.write() as connection:
            add_approval(connection, stepped.session.id, asked, "1-dead")
        answer(database, stepped.liveness, asked.id, ApprovalDecision("always", "api"))

    with pytest.raises(NotFound):
        await stepped.runtime.store.write(answer_it)
