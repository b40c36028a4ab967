"""Catching a reseller that replaces ids, through the real proxy and with real tokenizers."""

import asyncio
import json
import os
import random
import socket
from contextlib import closing
from pathlib import Path

import pytest

from byline.agent.exposure.seen_by import shown_to
from byline.core.config import Home, load_settings
from byline.core.system import children
from byline.llm.fingerprints import likelihood
from byline.llm.fingerprints.tokenizers import catalog
from byline.proxy.attribution import counting, review
from byline.proxy.attribution.sampling import BURST, SECONDS_EACH, SWITCH, Sampler
from byline.proxy.workers.supervisor import supervising
from byline.store import Database
from byline.store.ledger.replies import replies_of_model
from byline.store.sessions.notifications import notifications_after
from tests.commands import command
from tests.doubles import Turn
from tests.doubles.reseller import ResellerDouble
from tests.proxy.harness import Gateway, hello
from tests.support import Byline, eventually

slow = pytest.mark.slow


def prose(seed):
    made = random.Random(seed)
    return " ".join(
        f"Parcel {made.randrange(10**7)} left Zürich, and was {made.choice(['late', 'lost'])}."
        for _ in range(made.randrange(3, 12))
    )


@pytest.fixture
def spawned(monkeypatch):
    """Counting is on and waits for little. This lists its processes."""
    started, spawn = [], children.spawn

    async def noting(*arguments, **options):
        started.append(await spawn(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(children, "spawn", noting)
    monkeypatch.delenv(SWITCH)
    monkeypatch.setattr(counting, "START_SECONDS", 0)
    monkeypatch.setattr(counting, "NICENESS", 1)  # Or other tests would starve it.
    monkeypatch.setattr(review, "REVIEW_SECONDS", 0.05)
    monkeypatch.setattr(review, "_REST", 0)
    return started


@pytest.fixture
def shop(home, tmp_path, spawned):
    """A proxy with a lane to the reseller, and a cache that has no tokenizers yet."""
    gateway = Gateway(Home(home.root, tmp_path / "cache"))
    gateway.lane("chat", "shop", 'on_mismatch = "kill"', ResellerDouble())
    yield gateway
    gateway.close()


def ask(gateway, model, seeds, lane="shop"):
    for seed in seeds:
        gateway.lanes[lane].script.append(Turn(prose(seed)))
        request = hello("chat", f"{lane}/{model}", prose(-seed - 1000), stream=seed % 2 == 0)
        assert gateway.send("chat", request).status == 200


def measured(gateway):
    return gateway.sql("SELECT numbers FROM measurements")


def warnings(gateway):
    return [it for it in notifications_after(gateway.database, 0) if it.kind == "warning"]


@slow
def test_counts_show_a_swap_once_and_never_kill_the_lane(
    shop, cache, spawned, capsys, tokenizers, monkeypatch
):
    (shop.home.cache / "tokenizers").mkdir(parents=True)
    for package in (catalog().packages[it] for it in ("openai", "qwen")):  # The rest load slowly.
        package.folder(shop.home.cache).symlink_to(package.folder(cache))
    reseller = shop.lanes["shop"]

    reseller.count = tokenizers["o200k"].count
    ask(shop, "gpt-4o", range(8))
    eventually(lambda: len(measured(shop)) == 8)
    (honest,) = command(shop.home, "lanes", "--json").rows
    assert (honest["verdict"], honest["family"], honest["pattern"]) == (
        "consistent", "openai", "steady",
    )  # fmt: skip
    assert warnings(shop) == []

    reseller.count = tokenizers["qwen-2"].count
    with monkeypatch.context() as patch:  # A running proxy leaves numpy's work to a child.
        patch.delattr(likelihood, "probabilities")
        ask(shop, "gpt-4o", range(8, 14))
        eventually(lambda: warnings(shop))
    ask(shop, "gpt-4o", range(14, 20))
    eventually(lambda: len(measured(shop)) == 20)
    asyncio.run(reviewed(shop, "shop/gpt-4o"))
    (warning,) = warnings(shop)
    assert "qwen" in warning.text
    assert capsys.readouterr().err.count('"event": "lane_warning"') == 1
    (swapped,) = command(shop.home, "lanes", "shop", "--json", status=1).rows
    assert [it["model"] for it in swapped["periods"]] == ["openai", "qwen"]
    assert swapped["verdict"] != "mismatch"
    assert {it.verdict for it in shop.receipts()} == {"inconclusive"}
    assert shop.sql("SELECT * FROM switches") == []
    assert "Parcel" not in json.dumps(measured(shop))
    command(shop.home, "verify")

    (child,) = spawned
    assert os.getpriority(os.PRIO_PROCESS, child.pid) == min(os.nice(0) + 1, 19)
    if (environment := Path(f"/proc/{child.pid}/environ")).exists():
        assert b"HOME=" not in environment.read_bytes()


async def reviewed(gateway, model):
    """As another proxy would, later."""
    services = gateway._server.services
    reviewer = review.LaneReviewer(gateway.database, services.policy, services.examiner.rules)
    reviewer.note(model)
    assert await reviewer.review()


@slow
def test_a_padded_bill_is_told_of_once_and_the_counter_exits_when_idle(shop, spawned, monkeypatch):
    monkeypatch.setattr(counting, "IDLE_SECONDS", 0.2)
    shop.lanes["shop"].count = lambda text: 20 * len(text)
    ask(shop, "gpt-4.1", range(4))
    eventually(lambda: len(measured(shop)) == 4 and spawned[-1].returncode is not None)
    asyncio.run(reviewed(shop, "shop/gpt-4.1"))
    (warning,) = warnings(shop)
    assert "billed than the text can hold" in warning.text
    assert "OVERBILLED" in command(shop.home, "lanes", status=1).stdout


@slow
def test_what_is_not_counted_and_a_full_queue_holds_up_no_call(shop, spawned, monkeypatch):
    monkeypatch.setattr(counting, "START_SECONDS", 3600)
    shop.lane("chat", "own", "first_party = true", ResellerDouble())
    ask(shop, "gpt-4o", range(2), "own")
    shop.configure("[proxy]\ncount_tokens = false")
    ask(shop, "gpt-4o", range(2))
    shop.settle()
    queue = shop._server.services.counter._queue
    assert queue.empty()
    shop.configure()
    for model in ResellerDouble.models[:3]:
        ask(shop, model, range(counting.QUEUED // 3 + 2))
    eventually(queue.full)
    assert spawned == []


@slow
def test_passed_through_fields_show_a_mix_and_who_saw_it(shop):
    shop.configure("[proxy]\ncount_tokens = false")
    for seed in range(8):
        shop.lanes["shop"].native_ending = ("end_turn", "STOP")[seed % 2]
        ask(shop, "house-blend", [2 * seed + 1])
    eventually(lambda: warnings(shop))
    asyncio.run(reviewed(shop, "shop/house-blend"))
    assert len(warnings(shop)) == 1
    (row,) = command(shop.home, "lanes", "--json", status=1).rows
    assert (row["pattern"], row["shares"]) == ("mixed", {"anthropic": 0.5, "google": 0.5})
    settings = load_settings(shop.home.config)
    assert shown_to(shop.database, "anthropic", settings).outside == 8
    assert shown_to(shop.database, "openai", settings).outside == 0
    assert "shop/house-blend" in command(shop.home, "seen", "--by", "google").stderr


@slow
def test_short_runs_are_counted_later_and_bylines_then_warn(
    home, cache, workspace, backend, forks, tokenizers, tmp_path, monkeypatch
):
    few = Home(home.root, tmp_path / "cache")
    (few.cache / "tokenizers").mkdir(parents=True)
    for package in (catalog().packages[it] for it in ("openai", "qwen")):
        package.folder(few.cache).symlink_to(package.folder(cache))
    with closing(ResellerDouble()) as reseller, closing(Byline(home, workspace, forks)) as byline:
        reseller.count, byline.env["SHOP_KEY"] = tokenizers["qwen-2"].count, reseller.key
        lane = f'kind = "chat"\nbase_url = "{reseller.url}"\nkey_env = "SHOP_KEY"'
        byline.configure(f"[lanes.shop]\n{lane}")
        reseller.script += [Turn(prose(seed)) for seed in range(5)]
        for _ in range(3):
            assert byline.run("Hi", "--model", "shop/gpt-4o")["warnings"] == []
        assert command(few, "lanes", "--json").rows[0]["counted"] == 0  # It is switched off.

        monkeypatch.delenv(SWITCH)
        first, second = (command(few, "lanes", "--json", status=1) for _ in range(2))
        assert "3 answers" in first.stderr and not second.stderr
        assert [(it["verdict"], it["family"]) for it in first.rows] == [("suspect", "qwen")]
        printed = byline("run", "Hi", "--model", "shop/gpt-4o").stdout
        assert "WARNING: shop/gpt-4o disagrees with its name. Consistent with qwen" in printed

        reseller.thought = 23
        session = byline.run("Hi", "--model", "shop/gpt-4o")["session"]
        assert "of 1 answer." in command(few, "lanes", "--session", session).stderr  # Two wait.
        with Database(home.store) as database:
            _, (*_, last) = database.query(replies_of_model, "shop/gpt-4o")
        (count,) = last.observation.measurement.counts
        assert count.billed == count.counted["qwen-2"] + 1  # Its reasoning is taken off.


def test_a_busy_model_is_sampled_and_leaves_the_others_their_share():
    sampler = Sampler()
    assert sum(sampler.takes("busy", n / 10) for n in range(6001)) in (
        BURST + 600 // SECONDS_EACH - 1,
        BURST + 600 // SECONDS_EACH,
    )
    assert sampler.takes("quiet", 600)


@slow
async def test_workers_share_one_counting_process(shop, cache, spawned, tokenizers):
    (shop.home.cache / "tokenizers").mkdir(parents=True)
    package = catalog().packages["openai"]
    package.folder(shop.home.cache).symlink_to(package.folder(cache))
    shop.lanes["shop"].count = tokenizers["o200k"].count
    listener = socket.create_server(("127.0.0.1", 0))
    shop.port = listener.getsockname()[1]
    async with supervising(shop.home, listener, 2):
        await asyncio.to_thread(ask, shop, "gpt-4o", range(8))
        await asyncio.to_thread(eventually, lambda: len(measured(shop)) == 8)
        assert len(spawned) == 3  # A worker's own counter would not be listed.
    listener.close()
    assert all(it.returncode is not None for it in spawned)
