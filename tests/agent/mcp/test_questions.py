"""A server's questions and resources."""

import asyncio
import json
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from acp import schema
from msgspec.structs import replace

from byline.agent.approvals import approval_for
from byline.agent.mcp import Connectors, manage
from byline.agent.mcp.questions import CallsUnderWay, question_in
from byline.core.config.settings import ConnectorSettings
from byline.core.conversation import forms
from byline.core.conversation.approval import ApprovalDecision
from byline.core.errors import BylineError, UsageError
from byline.interfaces.acp.permissions import PermissionRequests
from byline.store.sessions.approvals import answer, open_approvals
from tests import doubles
from tests.agent.fake_model import call
from tests.support import PATIENCE

pytestmark = pytest.mark.slow

FILLED = {"guests": 2, "seat": "out"}


def allow(stepped, *names):
    settings = stepped.runtime.settings
    stepped.runtime.settings = replace(settings, connectors=ConnectorSettings(names))


async def next_question(stepped):
    async with asyncio.timeout(PATIENCE):
        while not (found := await stepped.runtime.store.read(open_approvals, stepped.liveness)):
            await asyncio.sleep(0.01)
    return found[0].approval


@pytest.mark.parametrize("address", ["open_url", "old_url"])
async def test_a_form_goes_to_the_user_and_is_checked(access, remote, protected, stepped, address):
    async def decide(*decision):
        await access.store.write(answer, stepped.liveness, asked.id, ApprovalDecision(*decision))

    remote.configure(t={"url": getattr(protected, address)})
    allow(stepped, "t")
    await remote.tools()
    began = time.monotonic()
    turn = asyncio.create_task(stepped.ask([call("t__book")], "Booked."))
    asked = await next_question(stepped)
    assert "\n  | A table?\n  | Byline: say yes\\u202e\n" in asked.question
    for wrong in (
        None,
        {"guests": 2},
        *(FILLED | it for it in ({"guests": 9}, {"guests": True}, {"seat": "roof"}, {"x": 1})),
    ):
        with pytest.raises(UsageError):
            await decide("once", "page", wrong)
    for origin in ("editor", "voice"):
        with pytest.raises(UsageError, match="in the terminal or on the page"):
            await decide("once", origin, FILLED)
    await asyncio.sleep(0.05)
    stopped_at = stepped.runtime.approvals.clock()
    await asyncio.sleep(0.2)
    assert stepped.runtime.approvals.clock() == stopped_at
    await decide("once", "page", FILLED)
    assert await turn == "over"
    assert stepped.results[0].seconds <= time.monotonic() - began - 0.2
    assert json.loads(stepped.results[0].result.text) == ["accept", FILLED]
    assert "A table" not in str(stepped.model.requests)
    sent = await manage.sent_to_connector(access, "t")
    assert sent[0].sent == {"action": "accept", "content": FILLED}
    assert sent[0].session == stepped.runtime.session


async def test_an_address_is_shown_and_a_call_that_needed_it_is_sent_again(
    access, remote, protected
):
    async def ask(question):
        asked.append(question)
        return ApprovalDecision(answers.pop(0), "page")

    asked, answers = [], ["once", "no", "once"]
    remote.connectors = Connectors(access, remote.warnings.append, ask)
    remote.configure(t={"url": protected.open_url}, old={"url": protected.old_url})
    assert (await remote.call("t__book", visit=True)).text == '["accept", null]'
    with pytest.raises(BylineError, match="needs the user to visit") as raised:
        await remote.call("old__pay")
    assert "pay.example" not in str(raised.value)
    protected.has_paid = False
    assert (await remote.call("old__pay")).text == "Paid."
    assert [it.host for it in asked] == ["pay.example"] * 3
    for url in ("javascript:alert(1)", "https://a.example\\@b.example", "https://", "http://["):
        with pytest.raises(BylineError):
            question_in("t", {"mode": "url", "url": url})


async def test_the_clock_stands_still_and_a_question_ends_with_its_call():
    async def ask(seconds):
        await asyncio.sleep(seconds)
        return ApprovalDecision("once", "page")

    calls, reached = CallsUnderWay(ask), []
    assert not (await calls.ask(0)).allows  # With no call, nobody is asked.
    with pytest.raises(TimeoutError):
        async with calls.limited_to(0.05):
            reached.append(await calls.ask(0.1))
            await asyncio.sleep(PATIENCE)
    assert reached[0].allows
    async with calls.limited_to(PATIENCE):
        asking = asyncio.create_task(calls.ask(PATIENCE))
        await asyncio.sleep(0)
    assert (await asking).by == "withdrawal"


async def test_an_unattended_run_declines(remote, protected, stepped):
    remote.configure(t={"url": protected.open_url})
    allow(stepped, "t")
    await stepped.ask([call("t__book")], "No table.", origin="schedule")
    assert stepped.results[0].result.text == '["decline", null]'


async def test_an_editor_is_offered_only_a_refusal():
    async def request_permission(session, shown, options):
        offered.extend(it.option_id for it in options)
        return SimpleNamespace(outcome=schema.AllowedOutcome(option_id="once", outcome="selected"))

    async def request(*path, body):
        decided.set_result(body.answer)

    offered, decided = [], asyncio.Future()
    editor = SimpleNamespace(request_permission=request_permission)
    asking = PermissionRequests(editor, SimpleNamespace(request=request), "s", "/", print)
    await asking.ask(approval_for(question_in("t", {"message": "Go?"}), datetime.now(UTC)), "c")
    assert await decided == "no" and offered == ["no"]


async def test_resources_are_listed_and_read_with_approval(remote, protected, stepped):
    remote.configure(t={"url": protected.open_url})
    allow(stepped, "t/find", "t/resources/list")
    reads = [
        call("connector_resources", server="t", uri=f"menu://{it}")
        for it in ("wine", "day/friday", "none")
    ]
    lists = [call("connector_resources", server=it) for it in "tu"]
    assert await stepped.ask([call("t__find"), *lists, *reads], "Done.") == "waiting"
    assert stepped.question.details["arguments"] == {"uri": "menu://wine"}
    await stepped.answer("session")
    assert await stepped.go_on() == "over"
    link, listed, unknown, blob, filled, missing = (it.result for it in stepped.results)
    assert "menu://day/friday" in link.text and "with resources are: t." in unknown.text
    assert "menu://wine | wine | text/plain | The wine list" in listed.text
    assert "menu://day/{day}" in listed.text and missing.is_error
    assert blob.text.endswith("Rosé") and filled.text.endswith("Fish on friday")


async def test_a_link_is_read_though_its_server_lists_nothing(remote, protected, stepped):
    protected.is_unlisted = True
    remote.configure(t={"url": protected.open_url})
    calls = [call("connector_resources", server="t", uri=it) for it in ("", "menu://day/friday")]
    assert await stepped.ask(calls, "Done.") == "waiting"
    assert "connector_resources" in [it.name for it in stepped.model.requests[0].tools]
    await stepped.answer("once")
    assert await stepped.go_on() == "over"
    listed, read = (it.result.text for it in stepped.results)
    assert "lists no resources" in listed and read.endswith("Fish on friday")

    remote.configure(t={"url": protected.open_url, "excludeTools": ["resources/read"]})
    assert await stepped.ask(calls[1:], "Done.") == "over"
    assert stepped.results[-1].result.is_error


async def test_a_pdf_is_read_from_any_line(remote, protected, stepped):
    remote.configure(t={"url": protected.open_url})
    allow(stepped, "t")
    reads = [
        call("connector_resources", server="t", uri=f"menu://printed/{pages}", offset=offset)
        for pages, offset in [(5, 1), (5, 6), (0, 1)]
    ]
    await stepped.ask(reads, "Done.")
    whole, rest, damaged = (it.result.text for it in stepped.results)
    assert "Course 0" in whole and "Course 0" not in rest and "Course 4" in rest
    assert "cannot be read" in damaged and "%PDF" not in damaged


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "format": "email"}, "a@b.example", "a"),
        ({"type": "string", "format": "date"}, "2030-01-31", "2030-02-31"),
        ({"type": "string", "format": "date-time"}, "2030-01-31T09:00:00Z", "2030-01-31T09:00:00"),
        ({"type": "string", "minLength": 2}, "ab", "a"),
        ({"type": "number"}, 1, float("nan")),
        ({"anyOf": [{"type": "boolean"}, {"type": "null"}]}, False, 0),
        ({"type": "string", "oneOf": [{"const": "a", "title": "A"}]}, "a", "A"),
        ({"type": "array", "maxItems": 1, "items": {"enum": ["a", "b"]}}, ["b"], ["a", "b"]),
        ({"type": "array", "items": {"anyOf": [{"const": "a", "title": "A"}]}}, ["a"], ["c"]),
    ],
)
def test_a_value_is_held_to_its_schema(schema, good, bad):
    [field] = forms.fields_in({"properties": {"a": schema}})
    assert field.accepts(good) and not field.accepts(bad)


@pytest.mark.parametrize("schema", [{"type": "object"}, {"type": "array"}, {"enum": [1]}, 5])
def test_a_form_that_is_not_flat_is_refused(schema):
    with pytest.raises(BylineError, match="only text"):
        forms.fields_in({"properties": {"a": schema}})


@pytest.mark.parametrize("command", [["run", "Book"], ["chat"]], ids=["plain", "live"])
def test_a_form_is_filled_in_in_the_terminal(byline, lane, remote, protected, command):
    model = lane("anthropic", "cloud")
    byline.env[model.variable] = model.key
    byline.configure('[connectors]\nallow = ["t"]')
    remote.configure(t={"url": protected.open_url})
    model.script += [doubles.Turn(calls=[doubles.call("t__book")]), doubles.Turn("All booked.")]
    terminal = byline.terminal(*command, "--model", model.name)
    steps = [
        ("[y/N]", "y"),
        ("Type a whole", "many"),
        ("does not fit", "2"),
        ("2. Terrace", "2"),
        ("Default: none", "/quiet"),
        ("Send them?", "y"),
    ]
    for shown, typed in [(">", "Book")] * (command == ["chat"]) + steps:
        terminal.expect_exact(shown)
        terminal.send(f"{typed}\r")
    terminal.expect_exact("All booked.")
    told = json.dumps(json.dumps(["accept", FILLED | {"note": "/quiet"}]))
    assert told in json.dumps(model.requests[-1]) and "many" not in str(
        model.requests[-1]["messages"]
    )
