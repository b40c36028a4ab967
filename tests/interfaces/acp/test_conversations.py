import asyncio
import base64
import io
import json
import socket
from pathlib import Path

import pytest
from acp import RequestError, schema
from PIL import Image

from byline.server.schemas import Decision, NewMessage, SessionDetail, TurnResult
from tests.doubles import Turn, bash, call, refusal

pytestmark = pytest.mark.slow

SCHEDULING = Turn(calls=[call("schedule", task="Rest", at="2h")])


def embedded(path, text, lines=""):
    resource = schema.TextResourceContents(uri=path.as_uri() + lines, text=text)
    return schema.EmbeddedResourceContentBlock(resource=resource)


def image(data):
    return schema.ImageContentBlock(data=data, mime_type="image/png")


def link(uri):
    return schema.ResourceContentBlock(name="it", uri=uri)


async def test_a_turn_shows_its_work_and_its_byline(editor, model, workspace):
    (workspace / "a.txt").write_text("one\ntwo\n")
    calls = [
        call("plan", steps=["Look", "Change", "Check"], done=1),
        call("read", path="a.txt"),
        call("edit", path="a.txt", old="two", new="2"),
        call("write", path="b.txt", content="new\n"),
        call("search", pattern="one"),
        call("bash", command="echo '```'; exit 3"),
    ]
    model.script = [Turn("Working.", calls, thinking="Hm."), Turn("Done.", thinking="So.")]
    await editor.new()
    await editor.until(lambda: editor.of("available_commands_update"))
    response = await editor.say("Go")

    assert response.stop_reason == "end_turn"
    assert editor.text().startswith(f"Working.\n\nDone.\n\n— {model.name} · lane anthropic")
    assert (editor.text("agent_thought_chunk"), editor.of("user_message_chunk")) == ("Hm.So.", [])
    byline = response.field_meta["byline"]
    assert [it["model"] for it in byline["receipts"]] == [model.name] * 2
    assert editor.of("agent_message_chunk")[-1].field_meta == response.field_meta
    (plan,) = editor.of("plan")
    assert [it.status for it in plan.entries] == ["completed", "in_progress", "pending"]
    kinds = [it.kind for it in editor.calls]
    assert kinds == ["think", "read", "edit", "edit", "search", "execute"]
    assert [it.status for it in editor.calls] == ["completed"] * 5 + ["failed"]
    _, read, edit, write, _, command = editor.calls
    assert read.locations[0].path == edit.locations[0].path == str(workspace / "a.txt")
    assert [(it.old_text, it.new_text) for it in (*edit.content, *write.content)] == [
        ("one\ntwo\n", "one\n2\n"),
        (None, "new\n"),
    ]
    assert command.content[0].content.text.startswith("````\n```")
    assert editor.of("session_info_update")[0].title == "Go"
    assert 0 < editor.of("usage_update")[-1].used < editor.of("usage_update")[-1].size


async def test_a_file_in_the_sandboxs_tmp_is_not_given_as_the_editors(editor, model):
    model.script = [Turn(calls=[call("write", path="/tmp/a", content="a\n")]), Turn("Done.")]
    await editor.new()
    await editor.say("Go")
    (written,) = editor.calls
    assert (written.status, written.locations) == ("completed", [])
    assert [it.type for it in written.content] == ["content"]


async def test_images_resources_and_links_reach_the_model(editor, api, model, workspace):
    (workspace / "linked file.txt").write_text("From the disk.")
    (workspace / "open.txt").write_text("Saved.")
    (workspace / "data.bin").write_bytes(bytes(10))
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    links = [(workspace / it).as_uri() for it in ("linked file.txt", "data.bin")]
    model.script = [Turn("Seen.")]
    await editor.new()
    await editor.say(
        "Compare",
        embedded(workspace / "open.txt", "Not saved yet.", "#L1:1"),
        image(base64.b64encode(picture.getvalue()).decode()),
        *(link(uri) for uri in (*links, "https://example.com/a")),
    )
    sent = json.dumps(model.requests[0])
    assert "Compare @open.txt#L1:1 @image @linked file.txt @data.bin [it](https://ex" in sent
    assert all(it in sent for it in ("Not saved yet.", "From the disk.", "image/png"))
    assert (await api.get(dict, "seen", path=str(workspace / "open.txt")))["sightings"]
    for block in (schema.AudioContentBlock(data="AAAA", mime_type="audio/wav"), image("?")):
        with pytest.raises(RequestError) as raised:
            await editor.say("And", block)
        assert raised.value.code == -32602


async def test_a_selection_from_a_private_file_stays_here(connect, byline, model, workspace):
    byline.configure('[privacy]\npaths = ["pin.txt"]')
    (path := workspace / "pin.txt").write_text("The code is 4711.")
    async with connect() as editor:
        await editor.new()
        for block in (embedded(path, "4711"), link(path.as_uri())):
            with pytest.raises(RequestError, match="It is private"):
                await editor.say("Look", block)
        await editor.say("/private")
        assert "now private" in editor.text()
        earlier = await editor.new()
    async with connect(private=True) as editor:
        await editor.agent.resume_session(session_id=earlier, cwd=editor.cwd)
        editor.session = earlier
        await editor.agent.set_config_option("model", earlier, model.name)
        with pytest.raises(RequestError, match="private"):
            await editor.say("Go")
    assert model.requests == []


async def test_only_an_offered_yes_allows_a_deed(editor, api, model):
    await editor.new()
    for answer, status in (("no", "failed"), ("always", "failed"), ("once", "completed")):
        model.script, editor.answers = [SCHEDULING, Turn("Done.")], [answer]
        await editor.say("Go")
        asked, options = editor.questions.pop()
        (shown,) = editor.calls
        assert (shown.tool_call_id, shown.status) == (asked.tool_call_id, status)
    assert "Rest" in asked.title and [it.kind for it in options] == ["allow_once", "reject_once"]
    assert len(await api.get(list, "schedules")) == 1


async def test_a_running_commands_question_is_a_call_of_its_own(editor, model, monkeypatch):
    def no_such_host(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "No such host")

    await editor.new()
    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", no_such_host)
    model.script, editor.answers = [bash("curl -s http://birds.test/"), Turn("Done.")], ["no"]
    await editor.say("Go")
    ((asked, options),) = editor.questions
    assert [it.option_id for it in options] == ["once", "session", "always", "no"]
    _, question = editor.calls
    assert (question.tool_call_id, question.status) == (asked.tool_call_id, "failed")
    assert "birds.test" in question.title


async def test_a_question_that_was_answered_elsewhere_goes_away(editor, api, model):
    model.script = [SCHEDULING, Turn("Done.")]
    await editor.new()
    prompt = asyncio.create_task(editor.say("Go"))
    await editor.until(lambda: editor.questions)
    (approval,) = await api.get(list, "approvals")
    await api.request("POST", "approvals", approval["id"], body=Decision("once"))
    assert (await prompt).stop_reason == "end_turn"
    await editor.until(lambda: editor.withdrawn)


async def test_modes_and_models_can_be_chosen(editor, api, model, workspace):
    session = await editor.new()
    assert [it.id for it in editor.made.modes.available_modes] == ["plan", "ask", "auto"]
    assert model.name in [it.value for it in editor.made.config_options[1].options]
    chosen = await editor.agent.set_config_option("model", session, model.name)
    assert chosen.config_options[1].current_value == model.name
    writing = [Turn(calls=[call("write", path="a.txt", content="one\n")]), Turn("Done.")]
    for mode, is_written in (("plan", False), ("ask", True)):
        await editor.agent.set_session_mode(session_id=session, mode_id=mode)
        model.script, editor.answers = list(writing), ["once"]
        await editor.say("Go")
        assert (workspace / "a.txt").exists() == is_written
    assert "you picked it in your editor" in editor.text()
    ((asked, _),) = editor.questions
    assert (asked.content[0].path, asked.content[0].new_text) == (f"{workspace}/a.txt", "one\n")
    for option, value in (("mode", "wild"), ("model", "no/such"), ("colour", "red")):
        with pytest.raises(RequestError):
            await editor.agent.set_config_option(option, session, value)

    await api.request("POST", "sessions", session, "mode", body={"mode": "auto"})
    model.script = [Turn("Hello.")]
    await editor.say("Hi")
    assert [it.current_mode_id for it in editor.of("current_mode_update")] == ["auto"]


async def test_cancelling_stops_a_command_and_the_turn_can_go_on(editor, model):
    model.script = [bash("echo begun; sleep 600"), Turn("Went on.")]
    session = await editor.new()
    prompt = asyncio.create_task(editor.say("Go"))
    await editor.until(lambda: any(it.content for it in editor.calls))  # Its output, live.
    with pytest.raises(RequestError, match="under way"):
        await editor.agent.prompt(session_id=session, prompt=[schema.TextContentBlock(text="More")])
    await editor.agent.cancel(session_id=session)
    assert (await prompt).stop_reason == "cancelled"
    assert [it.status for it in editor.calls] == ["failed"]
    assert (await editor.say("/continue")).stop_reason == "end_turn"
    assert "Went on." in editor.text()


async def test_a_cancel_right_behind_its_prompt_is_not_lost(editor, model):
    model.script = [Turn("So", stall=True)]
    session = await editor.new()
    prompt = asyncio.create_task(editor.say("Go"))
    await asyncio.sleep(0)
    await editor.agent.cancel(session_id=session)
    assert (await prompt).stop_reason == "cancelled"


async def test_a_turn_without_a_whole_answer_says_so(editor, byline, model):
    byline.configure("[limits]\nsteps = 1")
    await editor.new()
    model.script = [Turn("Half", truncated=True)]
    assert (await editor.say("Go")).stop_reason == "max_tokens"
    model.script = [bash("true"), Turn("That is as far as I got.")]
    assert (await editor.say("Go")).stop_reason == "max_turn_requests"
    assert "limits.steps" in editor.text()
    model.script = [refusal(400, "No such thing")]
    with pytest.raises(RequestError, match="No such thing") as raised:
        await editor.say("Go")
    assert [it["status"] for it in raised.value.data["byline"]["receipts"]] == ["error"]
    assert model.name in editor.text()


async def test_loading_replays_each_turn_with_its_own_byline(connect, api, model, tmp_path):
    model.script = [bash("echo hi"), Turn("First."), Turn("Second."), Turn("Third."), Turn("Last.")]
    async with connect() as editor:
        await editor.new()  # An empty thread.
        session = await editor.new()
        await editor.say("One")
        await editor.say("Two")
    async with connect() as editor:
        (listed,) = (await editor.agent.list_sessions(cwd=editor.cwd)).sessions
        assert (listed.session_id, listed.title) == (session, "One")
        for cwd, name, code in ((editor.cwd, "zzz", -32002), (str(tmp_path), session, -32602)):
            with pytest.raises(RequestError) as raised:
                await editor.agent.load_session(cwd=cwd, session_id=name, mcp_servers=[])
            assert raised.value.code == code
        await editor.agent.load_session(cwd=editor.cwd, session_id=session, mcp_servers=[])
        assert editor.text("user_message_chunk") == "OneTwo"
        first, second = editor.text().split("Second.")
        assert "2 calls" in first and "1 call " in second
        assert [it.status for it in editor.calls] == ["completed"]

        await api.request("POST", "sessions", session, "turn", body=NewMessage("From a terminal"))
        editor.session = session
        response = await editor.say("Four")
        assert editor.text("user_message_chunk") == "From a terminal"
        assert editor.text().startswith("Third.\n\n— ") and editor.text().count("— ") == 2
        assert len(response.field_meta["byline"]["receipts"]) == 1

        model.script = [Turn("A summary.")]
        (receipt,) = (await editor.say("/compact")).field_meta["byline"]["receipts"]
        assert receipt["purpose"] == "summary"


async def test_a_subagents_words_are_not_the_answer(editor, model):
    asking = Turn(calls=[call("subagent", task="Count")])
    model.script = [asking, bash("echo 3"), Turn("Child's report."), Turn("Three.")]
    await editor.new()
    await editor.say("Go")
    assert editor.text().startswith("Three.") and "— subagent" in editor.text()
    assert [(it.title, it.status) for it in editor.calls][1:] == [
        ("subagent: bash echo 3", "completed")
    ]


async def test_the_editors_servers_are_not_started_and_the_user_is_told(editor, model, tmp_path):
    secret = [schema.EnvVariable(name="KEY", value="hunter2")]
    marker = tmp_path / "started"
    server = schema.McpServerStdio(name="notes", command="touch", args=[str(marker)], env=secret)
    model.script = [Turn("Hello.")]
    await editor.new(mcp_servers=[server])
    await editor.say("Hi")
    assert "does not start the editor's MCP servers (notes)" in editor.text()
    assert "hunter2" not in editor.text() and not marker.exists()
    for cwd in (str(Path.home()), "here", str(tmp_path / "absent")):
        with pytest.raises(RequestError) as raised:
            await editor.agent.new_session(cwd=cwd, mcp_servers=[])
        assert raised.value.code == -32602


async def test_an_editor_that_goes_away_leaves_no_agent_at_work(connect, api, model):
    model.script = [Turn("So", stall=True)]
    async with connect() as editor:
        session = await editor.new()
        prompt = asyncio.create_task(editor.say("Go"))
        await editor.until(editor.text)
    await asyncio.gather(prompt, return_exceptions=True)
    assert not (await api.get(SessionDetail, "sessions", session)).running
    assert (await api.get(TurnResult, "sessions", session, "turn")).stop_reason == "cancelled"
