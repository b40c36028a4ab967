import errno

import pytest

from byline.core.errors import OutOfResources
from byline.server.api.routes import schedules
from byline.store.db.backend import StoreBusy, StoreFull
from tests.doubles import Turn
from tests.support import create_session


async def pages_of(api, path, between=None):
    pages = []
    while path:
        response = await api.call("GET", path)
        pages.append(response.json())
        path = response.links.get("next", {}).get("url", "").removeprefix("/api")
        assert response.headers.get("next-cursor", "") in path
        if between and path:
            await between(pages[-1])
    return pages


async def test_pages_hold_each_row_once_while_rows_are_deleted(api):
    for number in range(6):
        await api.manager.store.write(create_session, "/w" if number else "/other")
    whole = await api.get("/sessions?workspace=/w")
    latest_first = await pages_of(api, "/sessions?workspace=/w&limit=5&order=desc")
    assert latest_first == [whole[::-1]]

    async def delete_last(page):
        await api.call("DELETE", f"/sessions/{page[-1]['id']}", 204)

    pages = await pages_of(api, "/sessions?workspace=/w&limit=2", delete_last)
    assert pages == [whole[:2], whole[2:4], whole[4:]]
    cursor = (await api.call("GET", "/sessions?limit=1")).headers["next-cursor"]
    for query in ("limit=0", "limit=x", "cursor=é", "cursor=e30", f"cursor={cursor}&order=desc"):
        assert (await api.get(f"/sessions?{query}", 400))["code"] == "invalid_request"


async def test_rows_that_sort_alike_are_not_lost_between_pages(api):
    for text in "abc":
        await api.post("/schedules", task=text, workspace=str(api.workspace), cron="0 9 1 1 *")
    pages = await pages_of(api, "/schedules?limit=1")
    assert sorted(page[0]["task"] for page in pages) == ["a", "b", "c"]


async def test_usage_adds_up_the_receipts(api, byline, model):
    byline.configure("[budget]\nday = 5")
    model.script = [Turn("One."), Turn("Two.")]
    session = await api.new()
    for _ in range(2):
        await api.post(f"{session}/turn", text="Go")
    first, second = await pages_of(api, f"{session}/receipts?limit=1")
    cost = pytest.approx(first[0]["cost"] + second[0]["cost"])
    (row,) = await api.get(f"/usage?by=lane&since={first[0]['time'][:10]}")
    assert (row["lane"], row["calls"], row["cost"], "day" in row) == ("anthropic", 2, cost, False)
    assert await api.get("/usage?until=2020-01-01") == []
    assert await api.get("/budgets") == [
        {"token": None, "period": "today", "spent": cost, "limit": 5}
    ]
    for query in ("by=colour", "since=yesterday", "sinse=2020-01-01"):
        await api.get(f"/usage?{query}", 400)


async def test_each_error_has_a_code_and_a_shortage_is_no_fault(api, monkeypatch):
    for error, status, code in (
        (OSError(errno.EMFILE, "Too many open files"), 503, "out_of_resources"),
        (OutOfResources("No processes."), 503, "out_of_resources"),
        (StoreBusy("Held."), 503, "store_busy"),
        (StoreFull("Full."), 507, "disk_full"),
        (KeyError("a secret"), 500, "internal_error"),
    ):

        def fail(_, error=error):
            raise error

        monkeypatch.setattr(schedules, "schedule_statuses", fail)
        response = await api.call("GET", "/schedules", status)
        assert response.json()["code"] == code and "secret" not in response.text
        assert ("retry-after" in response.headers) == (status == 503)
    assert (await api.get("/sessions/zzz", 404))["code"] == "not_found"
    assert (await api.post("/undo", 409, workspace=str(api.workspace)))["code"] == "conflict"
    assert (await api.http.get("/nowhere")).json()["code"] == "not_found"
