"""A queued message is either read or withdrawn, and never both."""

import pytest

from byline.agent import session as sessions
from byline.agent.entries import UserMessage, encode
from byline.core.conversation import Message, Text
from byline.core.errors import NotFound
from byline.server.sessions.queued import queued_messages, withdraw
from byline.store.sessions.transcripts import post, posted


def queue(database, session, words):
    post(database, session, encode(UserMessage(Message("user", (Text(words),)), steers=True)))
    return queued_messages(database, session)[-1].id


async def test_one_that_is_withdrawn_as_it_is_being_read_is_not_appended(stepped, monkeypatch):
    store, session = stepped.runtime.store, stepped.session
    doomed = [await store.write(queue, session.id, "Wrong")]

    def read_and_then_withdraw(database, name):
        found = posted(database, name)
        if doomed:
            withdraw(database, name, doomed.pop())
            queue(database, name, "Right")  # SQLite gives it the same row number.
        return found

    monkeypatch.setattr(sessions, "posted", read_and_then_withdraw)
    assert await session.read_inbox()
    stored = await store.read(sessions.load_entries, session.id)
    assert [it.words for it in stored] == [it.words for it in session.entries] == ["Right"]


async def test_one_that_was_read_cannot_be_withdrawn_nor_can_its_id_take_another(stepped):
    store, session = stepped.runtime.store, stepped.session
    first = await store.write(queue, session.id, "First")
    await session.read_inbox()
    await store.write(queue, session.id, "Second")
    with pytest.raises(NotFound, match="has read it"):
        await store.write(withdraw, session.id, first)
    assert [it.text for it in await store.read(queued_messages, session.id)] == ["Second"]
