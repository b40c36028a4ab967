import asyncio
import json

import pytest

from tests.doubles import Turn, call

pytestmark = pytest.mark.slow

SECRET = "I have not told Marta about the loan that I took out against the house in March."


async def names(api, query=""):
    return [it["name"] for it in await api.get(f"/memory{query}")]


async def test_a_written_note_reaches_the_agent_and_a_stale_write_loses_nothing(api, home, model):
    model.script = [Turn(calls=[call("remember", text="She likes figs.")]), Turn("Noted.")]
    written = (await api.call("PUT", "/memory/MEMORY.md", text="- She lives in Zürich.\n")).json()
    await api.post(f"{await api.new()}/turn", text="Go")
    assert "lives in Zürich" in json.dumps(model.requests[0], ensure_ascii=False)
    await api.call("PUT", "/memory/MEMORY.md", 409, text="", only_if=written["version"])
    await api.call("DELETE", f"/memory/MEMORY.md?only_if={written['version']}", 409)
    read = await api.get("/memory/MEMORY.md")
    assert "figs" in read["text"]
    await api.call("DELETE", f"/memory/MEMORY.md?only_if={read['version']}", 204)
    assert not (home.memory / "MEMORY.md").exists()


async def test_private_files_are_given_only_when_asked_for(api, home):
    await api.call("PUT", "/memory/private/health.md", 403, text="x")
    await api.call("PUT", "/memory/private/health.md?private=true", text="- Asthma.\n")
    assert (home.memory / "private/health.md").stat().st_mode & 0o077 == 0
    assert await names(api) == ["MEMORY.md"]
    assert await names(api, "?private=true") == ["MEMORY.md", "private/health.md"]
    for method in ("GET", "DELETE"):
        for name in ("health.md", "absent.md"):
            await api.call(method, f"/memory/private/{name}", 403)
    assert (await api.get("/memory/private%2Fhealth.md?private=true"))["text"] == "- Asthma.\n"


async def test_a_note_from_a_file_that_became_private_is_private(api, byline, model, workspace):
    (workspace / "diary.txt").write_text(SECRET)
    noting = [call("read", path="diary.txt"), call("remember", text="She has a debt.")]
    model.script = [Turn(calls=noting), Turn("Noted.")]
    await api.post(f"{await api.new()}/turn", text="Go")
    assert await names(api) == ["MEMORY.md"]
    await asyncio.to_thread(byline, "privacy", "mark", "diary.txt")
    assert await names(api) == []
    await api.get("/memory/MEMORY.md", 403)
    await api.call("PUT", "/memory/MEMORY.md", 403, text="")
    assert "debt" in (await api.get("/memory/MEMORY.md?private=true"))["text"]
    await api.call("PUT", "/memory/copy.md?private=true", 403, text=SECRET)
    await api.call("PUT", "/memory/private/copy.md?private=true", text=SECRET)


async def test_no_name_leads_out_of_the_memory(api, home, tmp_path):
    (outside := tmp_path / "outside.md").write_text("Mine.")
    home.memory.mkdir(exist_ok=True)
    (home.memory / "link.md").symlink_to(outside)
    for name in ("..%2F..%2Foutside.md", "link.md", "a/b.md", ".lock", "a.txt", "a%00.md"):
        for method, body in (("GET", {}), ("PUT", {"text": "x"}), ("DELETE", {})):
            response = await api.call(method, f"/memory/{name}", None, **body)
            assert response.status_code in (400, 404), (method, name)
    assert outside.read_text() == "Mine."
