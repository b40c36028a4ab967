import json
import secrets
from dataclasses import dataclass, field

import pytest

from byline.agent.runtime import SessionRuntime
from byline.agent.tools import registry
from byline.core.config import Settings
from byline.proxy.launch import OwnProxy
from byline.server import events
from byline.server.api.client import ApiClient
from byline.server.daemon import hosting
from byline.server.schemas import Decision, NewMessage, NewSession, SessionDetail, TurnResult
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from tests import doubles
from tests.agent.fake_model import Hooks, Rig
from tests.support import create_session


@dataclass
class Happened:
    session: str
    events: list = field(default_factory=list)
    turn: TurnResult | None = None

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def results(self):
        return [it.text for it in self.of(events.ResultEvent) if it.session == self.session]

    @property
    def questions(self):
        return [(it.approval.kind, it.approval.subject) for it in self.of(events.ApprovalEvent)]

    @property
    def notices(self):
        return "\n".join(it.text for it in self.of(events.NoticeEvent))


class Harness:
    """A host in this process, used through its API, with a real proxy and a real sandbox.

    `cloud` is a third party's lane, and the default. `own` is first-party.
    """

    def __init__(self, client, workspace, cloud, own):
        self.client, self.workspace, self.cloud, self.own = client, workspace, cloud, own

    async def new(self, private=False, workspace=None, **more):
        new = NewSession(str(workspace or self.workspace), private=private, **more)
        return (await self.client.post(SessionDetail, "sessions", body=new)).id

    async def post(self, session, what, body=None):
        await self.client.request("POST", "sessions", session, what, body=body)

    async def detail(self, session):
        return await self.client.get(SessionDetail, "sessions", session)

    async def say(self, session, text, answers=None, **more):
        """A whole turn. Without `answers`, nobody is there to be asked."""
        happened, length = Happened(session), (await self.detail(session)).length
        async with self.client.events(session, length, answers is not None) as stream:
            while not isinstance(event := await anext(stream), events.StatusEvent):
                happened.events.append(event)
            await self.post(session, "messages", NewMessage(text, **more))
            async for event in stream:
                happened.events.append(event)
                if isinstance(event, events.ApprovalEvent):
                    decision = Decision(answers.pop(0))
                    await self.client.request("POST", "approvals", event.approval.id, body=decision)
                elif isinstance(event, events.StatusEvent) and not event.running:
                    break
        happened.turn = await self.client.get(TurnResult, "sessions", session, "turn")
        return happened

    async def do(self, *calls, session=None, private=False, answers=None):
        """A turn in which the model makes these calls. A string is a shell command."""
        session = session or await self.new(private)
        double = self.own if (await self.detail(session)).private else self.cloud
        made = [doubles.call("bash", command=it) if isinstance(it, str) else it for it in calls]
        double.script += [doubles.Turn(calls=made), doubles.Turn("Done.")]
        happened = await self.say(session, "Go", answers)
        assert happened.turn.error is None
        return happened

    def put(self, name, text):
        (path := self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    @property
    def sent_out(self):
        return json.dumps(self.cloud.requests)


@pytest.fixture
def add_lane(lane, monkeypatch):
    def start(*arguments, **more):
        double = lane(*arguments, **more)
        monkeypatch.setenv(double.variable, double.key)
        return double

    return start


@pytest.fixture
async def harness(byline, home, workspace, add_lane):
    byline.configure('default = "cloud/claude-opus-4-8"')
    cloud, own = add_lane("anthropic", "cloud"), add_lane("ollama", "own", "first_party = true")
    # It ends in [privacy], so that a test can go on with `paths`.
    byline.configure(f'[privacy]\nmodel = "{own.name}"')
    path = home.sockets() / f"{secrets.token_hex(6)}.sock"
    async with OwnProxy(home) as proxy, hosting(home, proxy, path):
        yield Harness(ApiClient(path), workspace, cloud, own)


@pytest.fixture
async def stepped(home, workspace, monkeypatch):
    """The agent with a fake model, and with the example's tool beside the built-in ones."""
    monkeypatch.setattr(
        registry, "TOOLSETS", [*registry.TOOLSETS, "examples.expenses:ExpenseTools"]
    )
    with Database(home.database) as database, database.liveness(home.run) as liveness:
        root, hooks = create_session(database, str(workspace)), Hooks()
        with AsyncStore(database) as store:
            runtime = SessionRuntime(home, store, liveness, root, workspace, False, hooks)
            await runtime.prepare(Settings(default="anthropic/claude-opus-4-8"), "none")
            async with runtime.hold(root) as session:
                yield Rig(runtime, session, hooks, liveness)
            await runtime.close()
