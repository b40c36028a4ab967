"""The index finds what a scan of every message finds, and keeps nothing that was deleted."""

import random

import pytest
from sqlalchemy import select

from byline.agent.context import ranking
from byline.agent.entries import UserMessage, encode
from byline.agent.search import indexing
from byline.agent.search.finding import find
from byline.core.conversation import Message, Text
from byline.store import Database
from byline.store.db.backend import StoreFull
from byline.store.db.copying import copy_to_file
from byline.store.db.tables import search_segments, search_sessions, search_words, sessions
from byline.store.ledger.receipts import verify
from byline.store.sessions import erasure, search_index
from byline.store.sessions.records import add_session, make_private
from byline.store.sessions.transcripts import Row, add_entries
from tests.servers import either_database

WORDS = """heron Herons heronry run running runs studies study file filing education cat Café cafe
cafés Straße STRASSE Łódź ﬁsh fish İstanbul ПРИВЕТ привета 北京大学 北京 大学生 京 東京タワー 한국어
สวัสดี snake_case 100% a_b "quoted" C++ o'clock NEAR OR the a I x 42 4242 🙂 nul\0byte
back\\slash eyes""".split()  # noqa: SIM905


@pytest.fixture
def database(home, monkeypatch):
    monkeypatch.setattr(indexing, "FEWEST_ENTRIES", 5)
    monkeypatch.setattr(indexing, "_ENTRIES_AT_ONCE", 7)
    monkeypatch.setattr(search_index, "SEGMENT_SIZE", 20)
    with Database(home.store) as opened:
        yield opened


def say(database, session, *texts):
    with database.write() as connection:
        length = connection.scalar(select(sessions.c.length).filter_by(id=session))
        if length is None:
            add_session(connection, session, "/w", "")
        rows = [Row(encode(UserMessage(Message("user", (Text(it),))))) for it in texts]
        add_entries(connection, session, length or 0, rows)


def index(database):
    while indexing.index_batch(database):
        pass


def found(database, query, most=1000, **options):
    hits = find(database, query, most, **{"private": True} | options)
    return [((it.session, it.position), text) for it, text in hits]


def stored(database):
    with database.read() as connection:
        tables = search_sessions, search_segments, search_words
        return repr([tuple(row) for it in tables for row in connection.execute(select(it))])


@either_database
def test_it_finds_what_a_scan_finds_as_sessions_grow_and_go(database):
    dice, said, private, hits = random.Random(0), {}, set(), 0
    for _ in range(30):
        session = f"s{dice.randrange(8)}"
        texts = [
            " ".join(dice.choices(WORDS, k=dice.randint(0, 9))) for _ in range(dice.randint(1, 9))
        ]
        say(database, session, *texts)
        said.setdefault(session, []).extend(texts)
        if dice.random() < 0.15:
            erasure.erase(database, [session])
            del said[session]
            private.discard(session)
        elif dice.random() < 0.1:
            make_private(database, session)
            private.add(session)
        for _ in range(6):
            words = dice.choices(WORDS, k=dice.randint(1, 3))
            query = " ".join(it[dice.random() < 0.1 : dice.randint(2, 12)] for it in words)
            sees_all = dice.random() < 0.5
            passages = [
                ((name, position), text)
                for name, texts in said.items()
                for position, text in enumerate(texts)
                if sees_all or name not in private
            ]
            expected = ranking.best(query, passages, 1000)
            assert sorted(found(database, query, private=sees_all)) == sorted(expected), query
            hits += len(expected)
    assert hits > 1000 and "heron" in stored(database)


@pytest.mark.parametrize("query", ["heron", "heron fish", "her", "fish study 北京", "studies cafe"])
def test_the_best_come_in_the_order_of_a_scan(database, query):
    dice, words = (
        random.Random(1),
        ["heron", "heronry", "fish", "study", "café", "北京", *"bdg" * 6],
    )
    texts = [" ".join(dice.choices(words, k=dice.randint(1, 30))) for _ in range(60)]
    for text in texts:
        say(database, "s", text)
    index(database)
    latest_first = [(("s", position), text) for position, text in enumerate(texts)][::-1]
    assert found(database, query, 10) == ranking.best(query, latest_first, 10)


def test_the_start_of_a_word_is_found_where_a_vowel_sign_follows(database):
    say(database, "s", "हिन्दी")
    assert found(database, "हिन्द") == found(database, "हिन्दी") == [(("s", 0), "हिन्दी")]


def test_an_indexed_search_reads_only_its_hits(database, monkeypatch):
    say(database, "s", "A heron", *["Nothing"] * 20)
    assert found(database, "heron")  # Which indexes too.
    monkeypatch.delattr(search_index, "spoken_in")
    assert found(database, "heron") == [(("s", 0), "A heron")]
    assert found(database, "heron", ends={"s": 0}) == []


@either_database
def test_what_is_deleted_or_rewritten_leaves_the_index_and_the_file(database, home):
    for turn in range(12):
        for session, word in ("gone", "zanzibar"), ("edited", "quokka"), ("kept", "heron"):
            say(database, session, *(f"{word}{turn}x{n} and the common words" for n in range(3)))
            index(database)
    assert "zanzibar" in stored(database) and "quokka" in stored(database)
    erasure.rewrite(database, "quokka", lambda it: it.replace("quokka", "wombat"), "begun")
    erasure.erase(database, ["gone"])
    files = b"".join(it.read_bytes() for it in home.root.glob("byline.db*"))
    for word in "zanzibar", "quokka":
        assert word not in stored(database) and word.encode() not in files
    assert len(found(database, "wombat")) == len(found(database, "heron")) == 36


@pytest.mark.parametrize("meanwhile", ["erased", "rewritten", "indexed"])
def test_a_batch_that_was_overtaken_is_dropped(database, monkeypatch, meanwhile):
    say(database, "s", *["quokka"] * 6)
    build = indexing.segment_of

    def overtaken(texts):
        monkeypatch.setattr(indexing, "segment_of", build)
        if meanwhile == "erased":
            erasure.erase(database, ["s"])
        elif meanwhile == "rewritten":
            erasure.rewrite(database, "quokka", lambda it: it.replace("quokka", "wombat"), "begun")
        else:
            index(database)
        return build(texts)

    monkeypatch.setattr(indexing, "segment_of", overtaken)
    indexing.index_batch(database)
    assert ("quokka" in stored(database)) == (meanwhile == "indexed")
    assert len(found(database, "quokka")) == (6 if meanwhile == "indexed" else 0)


def test_a_damaged_entry_or_a_full_disk_does_not_stop_a_search(database, monkeypatch):
    say(database, "s", *["heron"] * 6)
    with database.write() as connection:
        add_entries(connection, "s", 6, [Row('{"type":"asked","heron')])

    def full(*_):
        raise StoreFull("The disk is full.")

    monkeypatch.setattr(search_index, "add", full)
    assert len(found(database, "heron")) == 6


@either_database
def test_a_copy_of_the_store_has_a_working_index(database, tmp_path):
    say(database, "s", *["heron"] * 28)
    index(database)
    copy_to_file(database, tmp_path / "copy.db", lambda *_: None)
    with Database(tmp_path / "copy.db") as copy:
        assert "heron" in stored(copy) and verify(copy).problems == []
        assert len(found(copy, "heron")) == 28
