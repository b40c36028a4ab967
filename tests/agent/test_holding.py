"""A transcript that is kept in memory does not fall behind the store."""

import pytest
from msgspec.structs import replace

from byline.agent import session as sessions
from byline.agent import turns
from byline.agent.entries import Note, SystemPrompt, UserMessage, encode
from byline.agent.session import load_with_files
from byline.core.conversation import Message, Text
from byline.server.services import open_services
from byline.server.sessions import deletion
from byline.server.temporal.worker_session import WorkerSession
from byline.store import Database
from byline.store.db.backend import StoreError
from byline.store.sessions.erasure import rewrite
from byline.store.sessions.records import find_session
from byline.store.sessions.transcripts import Row, add_entries, posted
from tests.agent.fake_model import FakeModel, call
from tests.servers import either_database
from tests.support import create_session


async def test_a_worker_reads_the_history_again_only_if_another_has_added_to_it(
    home, workspace, monkeypatch
):
    home.config.write_text('default = "anthropic/claude-opus-4-8"')
    model, loads = FakeModel(), []
    model.script = [[call("read", path="a")], [call("read", path="b")], "Done."]
    monkeypatch.setattr(
        sessions, "load_with_files", lambda *given: loads.append(1) or load_with_files(*given)
    )
    with open_services(home, model) as services:
        store = services.store
        root = await store.write(create_session, str(workspace))
        async with sessions.hold(store, services.liveness, root) as held:
            await turns.begin(held, UserMessage(Message("user", (Text("Go"),))))
        info = replace(await store.read(find_session, root), sandbox="none")
        worker = WorkerSession(services, info, "run")
        loads.clear()
        for _ in range(3):
            assert await worker.step(root) == []
        assert len(loads) == 1

        async with sessions.hold(store, services.liveness, root) as held:
            await held.append(Note("From another process."))
        loads.clear()
        while await worker.step(root) is not None:
            pass
        await worker.runtime.close()
        assert len(loads) == 1 and not model.script
        assert "From another process." in str(model.calls[-1].request.messages)


async def test_what_a_deletion_erased_is_not_sent_from_memory(stepped, workspace):
    (workspace / "a").write_text("heron")
    await stepped.ask([call("read", path="a")], "Done.")
    store = stepped.runtime.store
    assert "heron" in str(stepped.model.calls[-1].request.messages)
    await store.write(rewrite, "heron", lambda entry: entry.replace("heron", "erased"), "begun")
    await stepped.ask("Done.")
    sent = str(stepped.model.calls[-1].request.messages)
    assert "erased" in sent and "heron" not in sent


@either_database
def test_a_deletion_that_is_cut_short_has_told_the_sessions_that_it_changed(home, monkeypatch):
    def prompt(*notes):
        return encode(SystemPrompt("\n".join(notes), ()))

    def rewrite_and_die(*given, **named):
        rewrite(*given, **named)
        raise StoreError("The disk is full.")

    with Database(home.store) as database:
        gone, quoting, other = (create_session(database, "/work") for _ in range(3))
        with database.write() as connection:
            recalled = [f"[session {gone}, {day}] A heron." for day in ("Monday", "Friday")]
            add_entries(connection, quoting, 0, [Row(prompt(it)) for it in recalled])
            add_entries(connection, other, 0, [Row(prompt("A wren."))])
        monkeypatch.setattr(deletion, "rewrite", rewrite_and_die)
        with pytest.raises(StoreError):
            deletion._erase_everywhere(database, home, gone)
        monkeypatch.setattr(deletion, "rewrite", rewrite)
        deletion._erase_everywhere(database, home, gone)
        assert posted(database, quoting)[0] == [prompt("[From a session that has been deleted.]")]
        assert posted(database, other)[0] == []
