"""The process that `benchmarks.checkouts` kills: the real agent, with a model that keeps buying."""

import asyncio
import os
import re
import signal
import uuid
from contextlib import contextmanager

from msgspec.structs import replace

from byline.agent import transcript, turns
from byline.agent.entries import UserMessage
from byline.agent.loop import Agent
from byline.agent.runtime import SessionRuntime
from byline.agent.shopping import purchase, settlement
from byline.agent.shopping.stores import Shopper
from byline.agent.tools import registry
from byline.agent.tools.shop import actions
from byline.core.config import load_settings
from byline.core.conversation import Message, Text
from byline.core.conversation.approval import ApprovalDecision
from byline.core.system import timetable
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from byline.store.db.driver import Driver
from byline.store.sessions import approvals
from tests.agent.fake_model import FakeModel, Hooks, call

# Loaded once, and not after each kill.
registry.toolsets()
timetable.local_zone()


def _with_new_key(shopper, client, order, checkout, repeat=settlement._repeat):
    return repeat(shopper, client, replace(order, key=str(uuid.uuid4())), checkout)


async def _as_failed(shopper, client, order, *_, **__):
    return replace(order, state="failed")


# Each replaces one of Byline's safeguards.
SABOTAGE = {
    "no-check-before": (purchase, "changes", lambda *_: ()),
    "no-check-after": (settlement, "changes", lambda *_: ()),
    "new-key": (settlement, "_repeat", _with_new_key),
    "lost-means-failed": (settlement, "_find_out", _as_failed),
    "no-warning": (actions.OrderRecord, "notice", ""),
}


class EagerModel(FakeModel):
    """It makes one checkout, and asks three times in each turn to buy it, whatever it is told."""

    def __init__(self, session, store, item, quantity):
        super().__init__()
        self._session = session
        self._checkout = {"store": store, "items": [{"id": item, "quantity": quantity}]}

    async def call(self, request, observe):
        said = " ".join(it.text for message in request.request.messages for it in message.results)
        turn = transcript.turn(self._session.entries)
        if sum(len(it.message.calls) for it in turn if hasattr(it, "message")) >= 4:
            self.script = ["Done."]
        elif made := re.search(r"\[checkout=(\w+)\]", said):
            self.script = [[call("shop", action="buy", checkout=made[1])]]
        else:
            self.script = [[call("shop", action="checkout", **self._checkout)]]
        return await super().call(request, observe)


class MortalDatabase(Database):
    """Kills the process when `steps_left` runs out. A write has a step on each side."""

    steps_left = 0

    def write(self, *locks):
        return self.with_steps(super().write(*locks))

    @contextmanager
    def with_steps(self, transaction):
        self._step()
        with transaction as connection:
            yield connection
        self._step()

    def _step(self):
        self.steps_left -= 1
        if not self.steps_left:
            os.kill(os.getpid(), signal.SIGKILL)


def serve(pipe, home, sabotage):
    settlement.PAUSES = (0,) * len(settlement.PAUSES)
    if sabotage:
        setattr(*SABOTAGE[sabotage])
    with MortalDatabase(home.database) as database, database.liveness(home.run) as liveness:
        plain = Driver.transaction  # Most appends to a transcript go this way, and not by `write`.
        Driver.transaction = lambda *given: database.with_steps(plain(*given))
        asyncio.run(_obey(pipe, home, database, liveness))


async def _obey(pipe, home, database, liveness):
    settings, hooks = load_settings(home.config), Hooks()
    hooks.warn = lambda text: pipe.send(("notice", text))
    with AsyncStore(database) as store:
        while True:
            order, *arguments = await asyncio.to_thread(pipe.recv)
            if order == "settle":
                settled = await settlement.settle_all(Shopper(home, store, settings))
                pipe.send(("settled", [it.notice for it in settled]))
                continue
            root, script, database.steps_left = arguments
            work = home.root.with_name("work")
            runtime = SessionRuntime(home, store, liveness, root, work, False, hooks)
            await runtime.prepare(settings, "none")
            async with runtime.hold(root) as session:
                if order == "begin" or not session.entries:
                    await turns.begin(session, UserMessage(Message("user", (Text("Buy it."),))))
                runtime.begin_turn(session.entries)
                await _run_turn(
                    pipe, Agent(EagerModel(session, *script), runtime), session, liveness
                )
                database.steps_left = 0
            await runtime.close()
            pipe.send(("over", None))


async def _run_turn(pipe, agent, session, liveness):
    while (state := await agent.step(session)) != "over":
        if state == "waiting":
            asked = transcript.open_approval(session.entries)
            pipe.send(("question", asked.question))
            (answer,) = await asyncio.to_thread(pipe.recv)
            decision = ApprovalDecision(answer, "api")
            await session.store.write(approvals.answer, liveness, asked.id, decision)
