import asyncio
import base64
import io
import json

import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator
from PIL import Image

from byline.server.api import openapi
from tests.doubles import Turn, call
from tests.support import ROOT

pytestmark = pytest.mark.slow


def test_the_file_is_current():
    is_current = (ROOT / "docs/openapi.json").read_text() == openapi.as_text()
    assert is_current, "Run scripts/openapi."


def test_the_description_is_valid():
    OpenAPIV31SpecValidator(json.loads(openapi.as_text())).validate()


async def test_every_route_gives_what_is_described(api, byline, model, workspace):
    byline.configure("[budget]\nday = 5")
    document = (await api.http.get("/openapi.json")).json()
    assert document == json.loads(openapi.as_text())
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    attached = [{"name": "a.png", "data": base64.b64encode(picture.getvalue()).decode()}]
    calls = [
        call("plan", steps=["Write"]),
        call("write", path="a.txt", content="one\n"),
        call("start", command="sleep 600"),
        call("schedule", task="Rest", at="2h"),
    ]
    model.script = [Turn("Working.", calls), Turn("Done."), Turn("A summary."), Turn("Again.")]
    session = await api.new()
    asked = await api.post(f"{session}/turn", 202, text="Go", attachments=attached)
    assert await api.get("/approvals") == asked["approvals"]
    await api.post(f"{session}/messages", text="Never mind")
    (queued,) = await api.get(f"{session}/queue")
    for status in (204, 404):
        await api.call("DELETE", f"{session}/queue/{queued['id']}", status)
    for answer, status in (("once", 204), ("once", 204), ("no", 404)):
        await api.post(f"/approvals/{asked['approvals'][0]['id']}", status, answer=answer)
    await api.post(f"{session}/title", 204, title="Herons")
    assert [it["title"] for it in await api.get("/search?q=her")] == ["Herons"]
    turn = await api.get(f"{session}/turn?wait=60")
    await api.post("/feedback", 204, receipt=turn["bylines"][-1]["id"], thumb="up")

    stream = document["paths"]["/sessions/{id}/events"]["get"]["responses"]["200"]["content"]
    events = []
    async with api.http.stream("GET", f"{session}/events") as sent:
        async for line in sent.aiter_lines():
            if line.startswith("data: "):
                events.append(json.loads(line[6:]))
                api.validate(events[-1], stream[sent.headers["content-type"]]["schema"])
                if events[-1]["type"] == "status":
                    break
    assert {"message", "reply", "result", "approval_decided"} < {it["type"] for it in events}
    await api.call("GET", f"{session}/blobs/{events[0]['blobs'][0]['digest']}")

    (sent,) = await api.get(f"/receipts/{turn['bylines'][-1]['id']}/pictures")
    assert sent["digest"] == events[0]["blobs"][0]["digest"]

    for path in ("/sessions", f"{session}/receipts", "/usage", "/budgets", "/schedules", "/memory"):
        assert await api.get(path), path
    assert (await api.get(f"/seen?path={workspace}/a.txt"))["sightings"]
    assert (await api.get("/seen?by=anthropic"))["conversations"]
    assert (await api.get(f"{session}/diff"))["files"]
    assert await api.get(f"{session}/screens") == []
    (process,) = (await api.get(session))["processes"]
    await api.call("DELETE", f"{session}/processes/{process['number']}", 204)
    assert (await api.post("/undo", workspace=str(workspace)))["removed"] == ["a.txt"]
    await api.post(f"{session}/compact", 204)
    await api.post(f"{session}/cancel", 204)
    await api.post(f"{session}/messages", text="More")
    await api.post(f"{session}/cancel", 204)
    await api.post(f"{session}/model", 204, model=model.name)
    await api.post(f"{session}/mode", 204, mode="plan")
    await api.post(f"{session}/private", 204)
    made = await api.post("/schedules", task="x", workspace=str(workspace), cron="0 9 * * *")
    await api.call("DELETE", f"/schedules/{made['id']}", 204)
    await api.get(f"/probes/cost?model={model.name}")
    await api.post("/probes/schedules", model=model.name, cron="0 9 1 1 *")
    model.script = [Turn("OK")] * 12
    assert [await api.post("/probes", model=model.name)] == await api.get("/probes")
    assert (await api.get("/lanes"))[0]["probe"]
    assert [it["model"] for it in await api.get(f"{session}/verdicts")] == [model.name]
    model.script = [Turn("Nobody waits for this.")]
    await api.post(f"{await api.new()}/messages", text="Later")
    async with asyncio.timeout(60):
        while not await api.get("/inbox"):
            await asyncio.sleep(0.05)
    assert await api.post("/inbox/read", up_to=1000) == {"unread": 0}
    assert await api.get("/orders") == []
    await api.call("PUT", "/memory/a.md", text="- A note.\n")
    await api.get("/memory/a.md")
    await api.call("DELETE", "/memory/a.md", 204)
    await api.call("PUT", "/logins/shop", url="shop.example", username="ann", password="hunter2")
    assert await api.get("/logins")
    await api.call("DELETE", "/logins/shop", 204)
    await api.call("DELETE", "/signed-in", 204)
    assert await api.get("/signed-in") == []
    await api.call("DELETE", session, 204)

    operations = (it for methods in document["paths"].values() for it in methods.values())
    assert {it["operationId"] for it in operations} - api.operations == {
        "call",
        "stream_events",
        "watch_screen",
    }
