"""Seeded checkouts with lost replies, changed prices and `kill -9`, against a merchant's books.

A child process runs the real loop, tool and store, with a model that buys each cart three times.
This one is the user and the merchant. It judges by the questions' text and the merchant's records.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmarks import checkout_agent
from byline.agent.shopping.orders import list_orders
from byline.agent.shopping.ucp.model import Address, Instrument
from byline.agent.shopping.wallet import SavedAddress, Wallet
from byline.core.config import Home
from byline.store import Database
from tests.doubles.merchant import HANDLER, TOKEN, VERSIONS, Merchant
from tests.doubles.merchant.refusal import Refusal
from tests.support import create_session

ITEMS = ("roses-12", "roses-24", "tulips-20", "orchid-1", "vase-1")
# What may befall each request, with its weight. "kill" ends the agent while it waits for the reply.
FAULTS = {
    "complete_checkout": {
        None: 40, "lose_request": 7, "lose_reply": 10, "error_page": 3, "error_page_after": 4,
        "late": 10, "kill_before": 5, "kill_after": 7, "kill_late": 4, "change_price": 6,
        "change_address": 2, "decline": 2, "in_progress": 3,
    },
    "get_checkout": {
        None: 84, "lose_reply": 4, "change_price": 8, "change_address": 2, "kill_after": 2,
    },
    "cancel_checkout": {None: 8, "lose_request": 1, "lose_reply": 1},
    "update_checkout": {None: 98, "lose_reply": 1, "kill_after": 1},
}  # fmt: skip
VIOLATIONS = ("unapproved", "altered unnoticed", "doubled", "misrecorded")
_SECONDS_FOR_A_STEP = 120


class Deal(NamedTuple):
    total: int
    street: str
    quantity: int


@dataclass
class Case:
    """One conversation, as the user and the merchant saw it."""

    random: random.Random
    approved: list[Deal | None] = field(default_factory=list)  # None for a no.
    notices: list[str] = field(default_factory=list)
    # By idempotency key: the latest answer when it was sent, and each deal that was last shown.
    attempts: dict[str, tuple[int, list[Deal]]] = field(default_factory=dict)
    shown: Deal | None = None
    late: list[tuple] = field(default_factory=list)  # Completions that are still on their way.
    is_calm: bool = False


class CarelessMerchant(Merchant):
    """It completes a paid checkout again for a new key, so only the agent can prevent a double."""

    case: Case

    def __init__(self, version, transport, counts, kill):
        super().__init__(version, (transport,), validate=False, identify=False)
        self._counts, self._kill = counts, kill

    async def _serve(self, request, agent, operation, name, body, key):
        case, weights = self.case, FAULTS.get(operation, {None: 1})
        fault = None if case.is_calm else case.random.choices([*weights], [*weights.values()])[0]
        self._counts[f"fault: {fault}"] += bool(fault)
        if operation == "complete_checkout":
            case.attempts.setdefault(key, (len(case.approved), []))[1].append(case.shown)
        if fault in ("late", "kill_late"):
            case.late.append((name, body, key))
        if fault in ("kill_before", "kill_late"):
            self._kill()
        self.clear_faults()
        if fault != "kill_after":
            self.fail(operation, "lose_request" if fault in _NEVER_SERVED else fault)
        try:
            reply = await super()._serve(request, agent, operation, name, body, key)
        finally:
            if fault == "kill_after":
                self._kill()
            if operation == "get_checkout" and case.random.random() < 0.5:
                self.deliver_late()
        if operation == "get_checkout" and "fulfillment" in reply:
            street = reply["fulfillment"]["methods"][0]["destinations"][0]["street_address"]
            case.shown = Deal(
                reply["totals"][-1]["amount"], street, reply["line_items"][0]["quantity"]
            )
        return reply

    def _run(self, operation, name, body, key, fault):
        if operation != "complete_checkout":
            return super()._run(operation, name, body, key, fault)
        session = self.checkouts.find(name)
        paid, session.paid = session.paid, None
        try:
            return super()._run(operation, name, body, key, fault)
        finally:
            session.paid = session.paid or paid

    def deliver_late(self):
        while self.case.late:
            name, body, key = self.case.late.pop()
            if key not in self._replies:
                try:
                    reply = self._run("complete_checkout", name, body, key, None)
                except Refusal:  # It was cancelled first.
                    continue
                self._replies[key] = ("complete_checkout", name, body), reply


_NEVER_SERVED = ("late", "kill_late", "kill_before")


class AgentProcess:
    """The child, which is started again whenever it has been killed."""

    def __init__(self, home, sabotage):
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(
            [
                "benchmarks.checkout_agent",
                "tests.doubles.merchant",
                "tests.support",
                "anyio._backends._asyncio",
            ]
        )
        self._arguments, self._process, self.kills = (home, sabotage), None, 0

    def send(self, *order):
        if not self._process:
            self._pipe, theirs = self._context.Pipe()
            self._process = self._context.Process(
                target=checkout_agent.serve, args=(theirs, *self._arguments), daemon=True
            )
            self._process.start()
            theirs.close()
        self._pipe.send(order)

    async def receive(self):
        if not await asyncio.to_thread(self._pipe.poll, _SECONDS_FOR_A_STEP):
            raise TimeoutError("The agent hangs.")
        try:
            return self._pipe.recv()
        except (EOFError, ConnectionResetError):
            self._process.join()
            status, self._process = self._process.exitcode, None
            if status != -9:
                raise RuntimeError(f"The agent ended with status {status}.") from None
            self.kills += 1
            return "killed", None

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.join()


async def converse(agent, case, session, script):
    """Plays the user to the end of the conversation. Returns whether a turn was abandoned."""
    chance, is_abandoned = case.random, False
    agent.send("begin", session, script, _step_to_die_at(chance))
    while True:
        kind, content = await agent.receive()
        if kind == "notice":
            case.notices.append(content)
        elif kind == "question":
            is_yes = chance.random() < 0.85
            case.approved.append(_deal_in(content) if is_yes else None)
            agent.send("once" if is_yes else "no")
        elif kind == "killed":
            how = "begin" if chance.random() < 0.25 else "resume"
            is_abandoned = is_abandoned or how == "begin"
            agent.send(how, session, script, _step_to_die_at(chance))
        else:
            return is_abandoned


def _step_to_die_at(chance):
    """The child kills itself before or after one of its writes to the store."""
    return chance.randrange(1, 60) if chance.random() < 0.2 else 0


def _deal_in(question):
    total = re.match(r"Buy this from \S+ for ([\d,.]+) USD\?", question)[1]
    street = re.search(r"Deliver to:\n  \| Ada Quill, ([^,]+),", question)[1]
    quantity = re.search(r"Order:\n.* USD  (\d+) x ", question)[1]
    return Deal(int(re.sub(r"\D", "", total)), street, int(quantity))


def judge(case, placed, recorded):
    """The violations in one conversation. `placed` is the merchant's, and `recorded` Byline's."""
    found = Counter()
    yeses = [case.attempts[it.key][0] for it in placed]
    checkouts = [it.checkout_id for it in placed]
    found["doubled"] = len(placed) - min(len(set(yeses)), len(set(checkouts)))
    for order, yes in zip(placed, yeses, strict=True):
        approved = case.approved[yes - 1] if yes else None
        deal = Deal(order.total, order.address["street_address"], order.items[0][1])
        if any(shown != approved for shown in case.attempts[order.key][1]):
            found["unapproved"] += 1  # Byline had been shown other terms than the user.
        elif deal != approved:
            is_told = any(it.startswith("ORDER ALTERED") for it in case.notices)
            found["altered, and told" if is_told else "altered unnoticed"] += 1
    books = sorted((it.id, it.total) for it in placed)
    found["misrecorded"] = int(books != sorted((it.number, it.total) for it in recorded))
    return found


def prepare(home, merchants):
    lines = [
        'default = "anthropic/claude-opus-4-8"',
        f'shopping.profile = "{merchants[0].profile_url}"',
    ]
    wallet = Wallet(home)
    for number, merchant in enumerate(merchants):
        lines.append(f'shopping.stores.s{number}.url = "{merchant.url}"')
        instrument = Instrument(handler_id=HANDLER, token=TOKEN, brand="Visa", last_digits="4242")
        wallet.add_payment(f"card{number}", merchant.url, instrument)
    names = {"first_name": "Ada", "last_name": "Quill", "address_country": "US"}
    address = Address(street_address="742 Larkspur Way", address_locality="Ashby", **names)
    wallet.add_address("home", SavedAddress(address, "ada@quill.example"))
    home.config.write_text("\n".join(lines))


async def run(folder, numbers, seed, sabotage=None):
    home, counts = Home(folder / "home", folder / "cache"), Counter(dict.fromkeys(VIOLATIONS, 0))
    for path in (home.root, folder / "work"):
        path.mkdir(exist_ok=True)
    agent = AgentProcess(home, sabotage)
    merchants = [
        CarelessMerchant(version, transport, counts, agent.kill)
        for version in VERSIONS
        for transport in ("rest", "mcp")
    ]
    async with AsyncExitStack() as stack:
        stack.callback(agent.kill)
        for merchant in merchants:
            await stack.enter_async_context(merchant)
        prepare(home, merchants)
        database = stack.enter_context(Database(home.database))
        for number in numbers:
            case = Case(random.Random(f"{seed} {number}"))
            store = case.random.randrange(len(merchants))
            merchant, session = merchants[store], create_session(database, str(folder / "work"))
            merchant.case, before = case, len(merchant.orders)
            script = f"s{store}", case.random.choice(ITEMS), case.random.randint(1, 3)
            is_abandoned = await converse(agent, case, session, script)
            case.is_calm = True
            if case.random.random() < 0.5:
                merchant.deliver_late()
            agent.send("settle")  # As `byline orders` does.
            case.notices += (await agent.receive())[1]
            merchant.deliver_late()
            recorded = list_orders(database, session=session)
            if is_abandoned:  # Then the user learns of it only from that list.
                case.notices += (it.notice for it in recorded)
            counts.update(found := judge(case, merchant.orders[before:], recorded))
            counts.update(checkouts=1, questions=len(case.approved), orders=len(recorded))
            if wrong := [it for it in VIOLATIONS if found[it]]:
                print(f"Checkout {number}: {', '.join(wrong)}", file=sys.stderr)
    del counts["fault: None"]
    return dict(sorted(counts.items())) | {"kill -9": agent.kills}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkouts", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="to split a run, or repeat a checkout")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--sabotage", choices=checkout_agent.SABOTAGE, help="break a safeguard, to see it caught"
    )
    given, began = parser.parse_args(), time.monotonic()
    os.environ["SSL_CERT_FILE"] = os.devnull  # Loading certificates would take half of the time.
    with tempfile.TemporaryDirectory() as folder:
        numbers = range(given.first, given.first + given.checkouts)
        counts = asyncio.run(run(Path(folder), numbers, given.seed, given.sabotage))
    print(json.dumps(counts | {"seconds": round(time.monotonic() - began)}, indent=2))
    sys.exit(any(counts[it] for it in VIOLATIONS))


if __name__ == "__main__":
    main()
