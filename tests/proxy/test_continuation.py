"""The agent sends the proxy only what is new, and no provider can tell."""

import asyncio

import msgspec
import pytest
from msgspec.structs import replace

from byline.agent.proxy_client import ProxyClient
from byline.core.config.remote import Remote
from byline.core.conversation import Call, Finished, Message, Request, Text, Tool, ToolResult
from byline.core.conversation.continuation import KEPT_HEADER, Kept, LastRequests
from byline.core.conversation.events import Base
from byline.proxy import agent_calls
from byline.store.access.tokens import create_token
from byline.store.sessions.records import make_private
from tests.doubles import Turn, call
from tests.proxy.harness import Gateway
from tests.support import create_session

SCHEMA = {"type": "object", "properties": {}}
TOOLS = (Tool("bash", "Run.", SCHEMA), Tool("computer", "Use the screen.", SCHEMA))
MODELS = ["openai/gpt-5.6-sol", "anthropic/claude-opus-5-5", "moonshot/kimi-k3"]
OPENING = Request((Message("user", (Text("Go"),)),), "Be brief.", TOOLS)


class Agent:
    def __init__(self, proxy):
        self.proxy, self.session = proxy, create_session(proxy.database)
        self.token = create_token(proxy.database, "agent", first_party=False, agent=True)
        self.client, self.received = self.new_client(), []

    def new_client(self):
        remote = Remote(self.proxy.url, self.token)
        return ProxyClient(lambda: asyncio.sleep(0, remote), self.proxy.home.log)

    async def ask(self, request, model=MODELS[0], client=None):
        self.proxy.lanes[model.partition("/")[0]].script[:] = [Turn(calls=[call("bash")])]
        made = Call(request, model, session=self.session)
        return await (client or self.client).call(made, lambda _: None)

    async def step(self, request, model=MODELS[0]):
        """The next request."""
        ended = await self.ask(request, model)
        assert isinstance(ended, Finished), ended.failure
        reply = ended.reply.message
        result = Message("user", (ToolResult(reply.calls[0].id, f"é {len(request.messages)}"),))
        return replace(request, messages=(*request.messages, reply, result))

    def post(self, made):
        headers = {"authorization": f"Bearer {self.token}"}
        return self.proxy.send("/v1/agent/call", msgspec.json.encode(made), headers)


@pytest.fixture
def agent(home, monkeypatch):
    def spy(body, kept, read=agent_calls._read_call):
        made.received.append(msgspec.json.decode(body, type=Call))
        return read(body, kept)

    monkeypatch.setattr(agent_calls, "_read_call", spy)
    proxy = Gateway(home)
    for model in MODELS:
        proxy.lane(model.partition("/")[0])
    yield (made := Agent(proxy))
    proxy.close()


async def test_a_provider_gets_the_same_as_if_the_whole_had_been_sent(agent):
    request, asked = OPENING, []
    for number, model in enumerate([it for it in MODELS for _ in range(6)]):
        if number == 9:  # As after a summary, or when a screenshot is left out.
            edited = Message("user", (replace(request.messages[4].results[0], text="Less"),))
            messages = (*request.messages[:4], edited, *request.messages[5:])
            request = replace(request, messages=messages)
        if number == 14:
            request = replace(request, system="Be kind.", tools=TOOLS[:1])
        following = await agent.step(request, model)
        double = agent.proxy.lanes[model.partition("/")[0]]
        asked.append((request, model, double, double.requests[-1], agent.proxy.receipt.changes))
        request = following
    sizes = [len(it.request.messages) for it in agent.received]
    assert sizes == [1, *[2] * 8, 15, *[2] * 8]
    assert [n for n, it in enumerate(agent.received) if it.request.tools] == [0, 14]

    for request, model, double, body, changes in asked:
        whole = await agent.ask(request, model, agent.new_client())
        assert agent.received[-1].request == request
        assert msgspec.json.encode(double.requests[-1]) == msgspec.json.encode(body)
        assert whole.receipt.changes == changes


async def test_a_proxy_that_lacks_the_start_is_sent_the_whole_and_calls_once(agent):
    request = await agent.step(OPENING)
    await agent.ask(OPENING, client=agent.new_client())  # Another process has had the session.
    agent.received.clear()
    following = await agent.step(request)
    assert [len(it.request.messages) for it in agent.received] == [2, 3]
    assert len(agent.proxy.receipts()) == len(agent.proxy.lanes["openai"].requests) == 3
    await agent.step(following)
    assert agent.received[-1].base


async def test_what_a_session_sent_reaches_no_other_session_and_no_forbidden_lane(agent):
    double = agent.proxy.lanes["openai"]
    double.script.append(Turn("Hello."))
    name = agent.post(Call(OPENING, MODELS[0], session=agent.session)).headers[KEPT_HEADER]
    for other in (create_session(agent.proxy.database), None):
        borrowed = Call(OPENING, MODELS[0], session=other, base=Base(name, 1, True))
        assert agent.post(borrowed).status == 409

    request = await agent.step(OPENING)
    make_private(agent.proxy.database, agent.session)
    refused = await agent.ask(request)
    assert agent.received[-1].base and refused.failure.kind == "forbidden"
    assert len(double.requests) == 2


async def test_kept_requests_are_bounded_in_size_and_in_time():
    kept = LastRequests(most_bytes=100, seconds=0.01)
    assert not kept.keep("huge", Kept("", OPENING, 101))
    assert all(kept.keep(session, Kept(session, OPENING, 40)) for session in "abc")
    assert kept.take("a") is None and kept.take("b").name == "b"
    await asyncio.sleep(0.02)
    assert kept.take("c") is None
