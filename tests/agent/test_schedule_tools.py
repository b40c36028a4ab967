"""The agent lists schedules, and cancels them only with the right to."""

from byline.agent import schedules
from byline.store.sessions.schedules import add_schedule, list_schedules
from tests.agent.fake_model import call


async def add(stepped, task, made_by=None, **more):
    wanted = schedules.ScheduleRequest(task, str(stepped.runtime.workspace), at="2h", **more)
    made = schedules.make(wanted, stepped.runtime.settings, made_by)
    await stepped.runtime.store.write(add_schedule, made)
    return made.id


async def test_a_private_schedule_can_be_neither_seen_nor_cancelled(stepped):
    await add(stepped, "Water the plants")
    hidden = await add(stepped, "Book the clinic", private=True)
    await stepped.ask([call("schedules"), call("schedules", cancel=hidden)], "Done.")
    listed, cancelled = (it.result for it in stepped.results)
    assert "Water the plants" in listed.text and "clinic" not in listed.text
    assert cancelled.is_error and len(await stepped.runtime.store.read(list_schedules)) == 2


async def test_only_the_users_own_schedule_needs_approval_to_cancel(stepped):
    ours, theirs = await add(stepped, "Ours", stepped.session.id), await add(stepped, "Theirs")
    cancels = [call("schedules", cancel=it) for it in (ours, theirs)]
    assert await stepped.ask(cancels, "Done.") == "waiting"
    assert [it.id for it in await stepped.runtime.store.read(list_schedules)] == [theirs]
    await stepped.answer("once")
    await stepped.go_on()
    assert await stepped.runtime.store.read(list_schedules) == []
