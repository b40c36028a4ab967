"""Deleting a session where another daemon shares the store."""

from byline.server.sessions import deletion
from byline.store.db.locks import of_session
from byline.store.sessions import leaders
from byline.store.sessions.transcripts import Lease


async def test_a_turn_that_begins_elsewhere_just_before_keeps_its_session(api, monkeypatch):
    services, path = api.manager.services, await api.new()
    services.is_replica = True
    with services.store.database.liveness(services.home.run) as other:

        def lease_after_a_turn_began(database, liveness, session):
            with database.write(of_session(session)) as connection:
                leaders.claim(connection, other, session)
            return Lease(database, liveness, session)

        monkeypatch.setattr(deletion, "Lease", lease_after_a_turn_began)
        await api.call("DELETE", path, 409)
    await api.get(path)
