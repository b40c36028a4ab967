"""The proxy's cached reads must never outlast a change, whoever makes it."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from byline.core.conversation import Failure
from byline.store import Database
from byline.store.access import private_texts
from byline.store.access.tokens import create_token, find_token, revoke_token
from byline.store.db.driver import Driver
from byline.store.db.lookups import CachingDriver
from byline.store.ledger import lanes
from byline.store.training import consents, trainer_bindings


@pytest.fixture
def store(home):
    with Database(home.database) as database:
        yield database


def everything(driver, secret):
    return {
        "token": find_token(driver, secret),
        "switches": lanes.switches(driver),
        "cooling": list(lanes.cooling(driver)),
        "consents": consents.said(driver, ["everyone"]),
        "binding": trainer_bindings.find_binding(driver, ["everyone"]),
        "private": private_texts.version(driver),
    }


@pytest.mark.parametrize("has_triggers", [True, False])
async def test_each_change_is_seen_by_the_next_request(store, has_triggers):
    secret = create_token(store, "one", first_party=False)
    if not has_triggers:
        store.change(Driver.run, "DROP TRIGGER lookup_tokens_update")
    changes = [
        lambda: store.change(lanes.switch, "kill", "lane:a", "why"),
        lambda: store.change(lanes.switch, "revive", "lane:a", ""),
        lambda: store.change(lanes.start_cooldown, "a", Failure("timeout", ""), 60),
        lambda: store.change(lanes.clear_cooldowns, "a", "a/m"),
        lambda: store.change(consents.say, "everyone", True),
        lambda: store.change(trainer_bindings.bind, "everyone", "a/m", "v1"),
        lambda: store.change(trainer_bindings.bind, "everyone", "a/m", "v2"),
        lambda: store.change(trainer_bindings.unbind, "everyone"),
        lambda: revoke_token(store, "one"),
    ]
    with CachingDriver(store) as reader:
        for change in changes:
            before = everything(reader, secret)
            await asyncio.to_thread(change)
            assert before != everything(reader, secret) == store.query(everything, secret)


async def test_another_programs_change_is_seen_too(store, home):
    secret = create_token(store, "one", first_party=False)
    with CachingDriver(store) as reader, closing(sqlite3.connect(home.database)) as other:
        assert find_token(reader, secret)
        other.executescript("DELETE FROM tokens")
        await asyncio.sleep(0)
        assert find_token(reader, secret) is None


async def test_one_read_stands_for_all_while_only_other_tables_change(store, monkeypatch):
    secret = create_token(store, "one", first_party=False)
    with CachingDriver(store) as reader:
        before = everything(reader, secret)
        await asyncio.to_thread(store.change, Driver.run, "INSERT INTO holds VALUES ('r', '', 1)")
        statements, run = [], Driver.run
        monkeypatch.setattr(Driver, "run", lambda *args: statements.append(args[1]) or run(*args))
        assert everything(reader, secret) == before
    assert statements == ["SELECT number FROM lookup_version"]
