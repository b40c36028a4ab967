"""The prompt, memory, skills, attachments, plans and mounts."""

import json

import pytest
from PIL import Image

from byline.core.errors import UsageError
from byline.server.schemas import Attachment, NewModel
from tests.agent.context.samples import pdf
from tests.doubles import Turn, call


def tool_names(request):
    return [tool.get("function", tool)["name"] for tool in request["tools"]]


async def test_the_prompt_and_all_the_tools_are_under_8_kb(studio, byline):
    byline.configure('[network]\nsearch = "http://127.0.0.1:1"')
    studio.put(".agents/skills/a/SKILL.md", "---\nname: a\ndescription: b\n---\n")
    await studio.do("true")
    request = studio.cloud.requests[0]
    assert len(request["tools"]) == 15
    assert len(json.dumps([request["system"], request["tools"]])) < 8000


async def test_a_small_model_gets_a_small_set(studio, byline):
    byline.configure(f'[models."{studio.own.name}"]\ncontext = 8192')
    session = (await studio.do("true")).session
    studio.own.script, studio.cloud.script = [Turn("Small.")], [Turn("Large again.")]
    for double in (studio.own, studio.cloud):
        await studio.post(session, "model", NewModel(double.name))
        assert (await studio.say(session, "Hello")).turn.error is None
    assert tool_names(studio.own.requests[0]) == ["bash", "read", "write", "edit"]
    assert "subagent" in tool_names(studio.cloud.requests[-1])
    assert studio.cloud.rejections == []


async def test_memory_is_a_file_that_later_sessions_see(studio, home, byline):
    await studio.do(call("remember", text="The user lives in Zürich."))
    (file,) = home.memory.glob("*.md")
    file.write_text(file.read_text() + "- The cat is called Otto.\n")
    assert "Zürich" in (await studio.do(call("recall", query="zurich"))).results[0]
    assert "Otto" in json.dumps(studio.cloud.requests[-1]["system"])
    assert "Otto" in byline("memory").stdout


async def test_past_conversations_can_be_searched(studio, byline):
    studio.cloud.script = [Turn("Try the Café Sprüngli.")]
    await studio.say(first := await studio.new(), "Where shall we meet?")
    (found,) = (await studio.do(call("recall", query="cafe"))).results
    assert first in found and "Sprüngli" in found
    assert "Sprüngli" in byline("memory", "sprungli").stdout


async def test_a_skill_is_loaded_on_demand_and_a_broken_one_costs_only_itself(studio, byline):
    studio.put("AGENTS.md", "Use tabs.")
    studio.put(".claude/skills/tea/SKILL.md", "---\nname: tea\ndescription: Brew\n---\nBoil it.")
    studio.put(".claude/skills/bad/SKILL.md", "---\nname: [\n---\n")
    happened = await studio.do(call("skill", name="tea"), call("skill", name="tee"))
    system = json.dumps(studio.cloud.requests[0]["system"])
    assert "Use tabs." in system and "tea: Brew" in system and "Boil" not in system
    assert "Boil it." in happened.results[0] and "Did you mean tea" in happened.results[1]
    assert "bad/SKILL.md" in happened.notices
    assert [row["name"] for row in byline.rows("skills")] == ["tea"]


async def test_attachments_go_in_the_form_that_each_lane_takes(studio, workspace):
    Image.new("RGB", (8, 8)).save(workspace / "dot.png")
    files = (Attachment("dot.png"), Attachment(name="a.pdf", data=pdf("Herons")))
    studio.cloud.script, studio.own.script = [Turn("Seen.")], [Turn("Read.")]
    await studio.say(session := await studio.new(), "Look", attachments=files)
    kinds = [part["type"] for part in studio.cloud.requests[0]["messages"][0]["content"]]
    assert {"image", "document"} <= set(kinds)
    await studio.post(session, "model", NewModel(studio.own.name))
    (receipt,) = (await studio.say(session, "And you?")).turn.bylines
    assert "Herons" in json.dumps(studio.own.requests) and "PDF's text" in str(receipt.changes)
    with pytest.raises(UsageError, match="Cannot attach absent: No such file"):
        await studio.say(session, "Look", attachments=(Attachment("absent"),))


async def test_the_user_can_see_the_plan(studio):
    happened = await studio.do(call("plan", steps=["Dig", "Plant"], done=1))
    assert (await studio.detail(happened.session)).plan == "- [x] Dig\n- [ ] Plant"


async def test_a_toolchain_is_mounted_read_only(studio, byline, tmp_path):
    (programs := tmp_path / "kit/bin").mkdir(parents=True)
    (programs / "greet").write_text("#!/bin/sh\necho Hello")
    (programs / "greet").chmod(0o755)
    byline.configure(f'[sandbox]\npath = ["{programs}"]')
    happened = await studio.do("greet", f"touch {programs}/more")
    assert happened.results[0] == "Hello" and "Read-only" in happened.results[1]
