"""`step` and the tools, with a fake model."""

import asyncio
import io
import threading
from base64 import b64decode

import jsonschema
import pytest
from msgspec import Struct
from PIL import Image

from byline.agent import transcript, turns
from byline.agent.details import Checklist
from byline.agent.entries import Note, ToolStarted, UserMessage
from byline.agent.session import load_entries, load_with_files
from byline.agent.tools import registry
from byline.agent.tools.base import BaseTool, Toolset
from byline.core.conversation import Message, Text, ToolCall
from byline.core.errors import BylineError
from byline.store import Database
from byline.store.sessions.blobs import all_blobs
from byline.store.sessions.erasure import erase
from byline.store.sessions.transcripts import read_transcript
from tests.agent.fake_model import call


async def test_a_call_is_recorded_as_started_before_its_result(stepped, workspace):
    work = [call("write", path="a", content="one\n"), call("edit", path="a", old="one", new="two")]
    assert await stepped.ask(work, "Done.") == "over"
    assert stepped.tags == ["asked", "begun", "answered", *["started", "ran"] * 2, "answered"]
    assert (workspace / "a").read_text() == "two\n"
    assert transcript.answer(stepped.session.entries) == ("Done.", None)


async def test_a_call_that_a_crash_cut_short_is_not_run_again(stepped, workspace):
    write = call("write", path="a", content="one")
    stepped.model.script = [[write], "Done."]
    await turns.begin(stepped.session, UserMessage(Message("user", (Text("Go"),))))
    while not transcript.pending_calls(stepped.session.entries):
        await stepped.agent.step(stepped.session)
    await stepped.session.append(ToolStarted(write.id))
    await stepped.go_on()
    assert "interrupted" in stepped.results[0].result.text and not (workspace / "a").exists()


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (call("fly"), "There is no tool 'fly'"),
        (call("read"), "missing required field `path`"),
        (call("read", path="a", colour="red"), "unknown field `colour`"),
        (ToolCall("x", "read", "{"), "Give a JSON object with: path, offset, limit"),
        (call("read", path="absent"), "No such file"),
        (call("process", number=3), "no process 3"),
        (call("schedule", task="Rest"), "cron"),
    ],
)
async def test_a_wrong_call_goes_back_to_the_model(stepped, wrong, words):
    assert await stepped.ask([wrong], "Sorry.") == "over"
    (result,) = stepped.model.requests[-1].messages[-1].results
    assert result.is_error and words in result.text


async def test_a_model_that_repeats_itself_is_stopped(stepped, workspace):
    (workspace / "a").write_text("same")
    await stepped.ask(*([call("read", path="a")] for _ in range(9)))
    assert "keeps repeating" in transcript.answer(stepped.session.entries)[1].reason


async def test_a_plan_is_typed_for_interfaces(stepped):
    await stepped.ask([call("plan", steps=["Look", "Leap\nfar"], done=1)], "Done.")
    assert stepped.results[0].details == Checklist(("Look", "Leap far"), 1)
    assert stepped.results[0].result.text == "- [x] Look\n- [ ] Leap far"


async def test_a_note_is_recalled_and_searching_finds_a_line(stepped, workspace):
    (workspace / "birds").write_text("egret\nheron\n")
    note = call("remember", text="The user likes herons")
    await stepped.ask([note, call("recall", query="heron"), call("search", pattern="her.n")], "Ok")
    _, recalled, found = (it.result.text for it in stepped.results)
    assert "likes herons" in recalled and "birds:2" in found


async def test_subagents_are_waited_for_and_report_in_order(stepped):
    tasks = [call("subagent", task="One"), call("subagent", task="Two")]
    assert await stepped.ask(tasks, "Same.", "Same.", "Both done.") == "waiting"
    await stepped.agent.run(stepped.session)
    assert [it.result.call_id for it in stepped.results] == [it.id for it in tasks]
    assert transcript.answer(stepped.session.entries) == ("Both done.", None)
    assert "schedule" not in [tool.name for tool in stepped.model.requests[1].tools]


async def test_an_image_is_stored_once_outside_the_transcript_and_goes_with_it(stepped, workspace):
    Image.new("RGB", (40, 40), "teal").save(picture := io.BytesIO(), "PNG")
    for name in "ab":
        (workspace / name).write_bytes(picture.getvalue())
    await stepped.ask([call("read", path="a"), call("read", path="b")], "Teal.")
    store, session = stepped.runtime.store, stepped.session
    (sent,) = stepped.model.requests[-1].messages[-1].results[0].images
    assert not any(sent.data in row.entry for row in await store.read(read_transcript, session.id))
    (data,) = (await store.read(Database.query, all_blobs, session.id)).values()
    assert data == b64decode(sent.data)
    assert await store.read(load_with_files, session.id) == session.entries
    await store.write(erase, [session.id])
    assert await store.read(Database.query, all_blobs, session.id) == {}


async def test_a_cancelled_append_leaves_memory_and_store_alike(stepped):
    store, session, free = stepped.runtime.store, stepped.session, threading.Event()
    store.submit(lambda _: free.wait())
    appending = asyncio.create_task(session.append(Note("Late")))
    await asyncio.sleep(0)
    appending.cancel()
    await asyncio.sleep(0)
    free.set()
    with pytest.raises(asyncio.CancelledError):
        await appending
    assert session.entries == await store.read(load_entries, session.id) == [Note("Late")]


async def test_using_the_store_on_the_event_loop_is_caught(stepped):
    with pytest.warns(RuntimeWarning, match="event loop"):
        load_entries(stepped.runtime.store.database, stepped.session.id)


class Line(Struct):
    item: str
    quantity: int = 1


class Order(BaseTool):
    """Order things."""

    tool_name = "order"

    lines: list[Line]

    def summary(self):
        return self.lines[0].item


def test_a_schema_keeps_its_nested_types():
    schema = Order.definition().parameters
    jsonschema.validate({"lines": [{"item": "tea"}]}, schema)
    with pytest.raises(jsonschema.ValidationError, match="'item' is a required"):
        jsonschema.validate({"lines": [{"quantity": 2}]}, schema)
    assert Order.parse('{"lines": [{"item": "tea"}]}').lines == [Line("tea")]


def test_nested_arguments_may_be_null_but_not_misnamed():
    assert Order.parse('{"lines": [{"item": "tea", "quantity": null}]}').lines == [Line("tea")]
    with pytest.raises(BylineError, match="unknown field `qty`"):
        Order.parse('{"lines": [{"item": "tea", "qty": 50}]}')


def test_a_summary_that_fails_gives_way_to_the_arguments(monkeypatch):
    monkeypatch.setattr(registry, "tools", lambda: [Order])
    assert registry.summary(call("order", lines=[{"item": "tea"}])) == "tea"
    assert registry.summary(call("order", lines=[])) == '{"lines": []}'


async def test_a_toolset_is_made_once_and_closed_with_the_runtime(stepped):
    closed = []

    class Shop(Toolset):
        async def close(self):
            closed.append(self)

    shop = stepped.runtime.get(Shop)
    assert stepped.runtime.get(Shop) is shop
    await stepped.runtime.close()
    assert closed == [shop]


def test_no_two_tools_share_a_name():
    names = [tool.tool_name for tool in registry.tools()]
    assert len(names) == len(set(names))
