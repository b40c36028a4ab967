import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from byline.store import Database, StoreError
from byline.store.sessions import idempotency, schedules
from tests.doubles import Turn
from tests.servers import either_database

pytestmark = pytest.mark.slow


def task(api, text="Rest"):
    return {"task": text, "workspace": str(api.workspace), "cron": "0 9 * * *"}


@either_database
async def test_a_key_outlives_a_restart_and_covers_one_request(serving, home):
    async with serving() as api:
        first = await api.call("POST", "/schedules", key="k", **task(api))
    async with serving() as api:
        again = await api.call("POST", "/schedules", key="k", **dict(reversed(task(api).items())))
        assert again.json() == first.json()
        assert [it.headers.get("idempotency-replayed") for it in (first, again)] == [None, "true"]
        other = await api.post("/schedules", 422, key="k", **task(api, "Work"))
        assert other["code"] == "idempotency_key_reused"
        await api.post("/sessions", 422, key="k", workspace=str(api.workspace))
        assert len(await api.get("/schedules")) == 1

        tomorrow = datetime.now(UTC) + timedelta(hours=25)
        await api.manager.store.write(Database.change, idempotency.purge, tomorrow)
        assert (await api.post("/schedules", key="k", **task(api, "Work")))["task"] == "Work"


async def test_requests_at_once_send_one_message_and_all_get_its_answer(api, model):
    model.script = [Turn("Once."), Turn("Another.")]
    session = await api.new()
    sending = (api.post(f"{session}/turn?wait={60 + n}", key="k", text="Go") for n in range(4))
    assert [it["answer"] for it in await asyncio.gather(*sending)] == ["Once."] * 4
    await api.post(f"{session}/turn", text="Next")
    assert (await api.post(f"{session}/turn", key="k", text="Go"))["answer"] == "Once."
    assert len(model.requests) == 2


@either_database
def test_another_process_is_kept_out_and_a_dead_ones_request_is_not_repeated(home):
    def claim(liveness):
        return idempotency.claim(database, liveness, "k", "same", None)

    with Database(home.store) as database:
        with database.liveness(home.run) as first, database.liveness(home.run) as second:
            assert claim(first) is None
            with pytest.raises(idempotency.KeyInUse):
                claim(second)
        with database.liveness(home.run) as third, pytest.raises(idempotency.OutcomeUnknown):
            claim(third)


async def test_a_refusal_frees_the_key_but_a_failure_midway_does_not(api, monkeypatch):
    await api.post("/schedules", 400, key="k", **task(api) | {"cron": "soon"})
    await api.post("/schedules", key="k", **task(api))
    await api.post("/schedules", 400, key="k" * 256, **task(api))
    add = schedules.add_schedule

    def add_and_fail(*arguments):
        add(*arguments)
        raise StoreError("The connection was lost.")

    monkeypatch.setattr(schedules, "add_schedule", add_and_fail)
    await api.post("/schedules", 500, key="j", **task(api))
    assert (await api.post("/schedules", 409, key="j", **task(api)))[
        "code"
    ] == "request_interrupted"
    assert len(await api.get("/schedules")) == 2


async def test_deleting_a_session_deletes_its_keys_but_can_itself_be_retried(api):
    session = await api.new(key="make")
    await api.post(f"{session[:-4]}/mode", 204, key="mode", mode="plan")
    for _ in range(2):
        await api.call("DELETE", session, 204, key="delete")
    await api.post(f"{session[:-4]}/mode", 404, key="mode", mode="plan")
    assert await api.new(key="make") != session
