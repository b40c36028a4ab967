"""Two proxies that share nothing but PostgreSQL and their settings."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from byline.core.config import Home
from byline.store.ledger.receipts import verify
from tests.commands import command
from tests.doubles import Turn, call
from tests.proxy.harness import Gateway, hello
from tests.proxy.sdks import ChatTalk
from tests.servers import on_postgres
from tests.support import PATIENCE, eventually

pytestmark = [on_postgres, pytest.mark.slow]


@pytest.fixture
def one(home):
    yield (gateway := Gateway(home))
    gateway.close()


@pytest.fixture
def replicate(one, tmp_path):
    made = []

    def start():
        root = shutil.copytree(one.home.root, tmp_path / "second")
        made.append(Gateway(Home(root, one.home.cache), one.token))
        return made[0]

    yield start
    for gateway in made:
        gateway.close()


@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini"])
def test_reasoning_goes_home_through_whichever_replica(one, replicate, kind):
    double = one.lane(kind)
    two = replicate()
    talk = ChatTalk(one, forgetful=True)
    for number, gateway in enumerate([one, two, one, two]):
        double.script.append(Turn(calls=[call("weather", city="Paris")]))
        talk.gateway = gateway
        talk.ask(double.name)
        talk.answer()
        assert double.returned[-1] == double.issued[:number]
    assert len(double.issued) == 4 and double.rejections == []
    assert two.receipt.status == "ok"
    verdict = verify(one.database)
    assert (verdict.chains, verdict.receipts, verdict.problems) == (2, 4, [])


def test_a_budget_a_kill_switch_and_a_revocation_hold_across_both(one, replicate):
    double = one.lane("moonshot")
    double.script += [Turn("Hi")] * 9
    price = f'[models."{double.name}"]\nprice = {{ input = 0, output = 50_000 }}'  # $1 a reply.
    one.configure(f"{price}\n[budget]\nday = 2")
    two = replicate()

    def ask(gateway):
        return gateway.send("chat", hello("chat", double.name, max_tokens=20)).status

    assert ask(two) == 200
    command(one.home, "kill", "moonshot")
    assert (ask(one), ask(two), two.receipt.error_kind) == (403, 403, "killed")
    command(two.home, "revive", "moonshot")
    assert [ask(it) for it in (one, two, one)] == [200, 429, 429]
    command(one.home, "tokens", "revoke", "tester")
    assert (ask(two), len(double.requests)) == (401, 2)


def test_while_the_database_is_away_nothing_is_sent_and_nothing_is_lost(one, postgres):
    double, asked, go_on = one.lane("moonshot"), threading.Event(), threading.Event()
    double.script = [Turn("Late", before=lambda: (asked.set(), go_on.wait(PATIENCE))), Turn("Hi")]

    def ask():
        return one.send("chat", hello("chat", double.name))

    with ThreadPoolExecutor() as pool:
        under_way = pool.submit(ask)
        eventually(asked.is_set)
        postgres.stop()
        try:
            go_on.set()
            assert [ask().status for _ in range(3)] == [503] * 3
            assert one.send("/healthz", method="GET").status == 503
            assert len(double.requests) == 1
        finally:
            postgres.start()
        under_way.result()
    eventually(lambda: ask().status == 200)
    eventually(lambda: [it.status for it in one.receipts()] == ["ok", "ok"])
    assert one.receipts()[0].usage.output == 20
    assert verify(one.database).problems == []
