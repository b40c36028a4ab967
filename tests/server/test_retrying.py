"""Retries in the daemon: their events, and a schedule's patience."""

import pytest

from tests.doubles import Turn, refusal
from tests.server.running import until
from tests.support import eventually

pytestmark = pytest.mark.slow


def test_a_schedule_waits_and_a_latecomer_is_told(byline, daemon, model):
    model.script = [refusal(429, "Slow down", {"retry-after": "900"}), Turn("Watered.")]
    daemon.start()
    byline("schedules", "add", "Water", "--at", "1s")
    session = eventually(lambda: daemon.get("/sessions"))[0]["id"]
    with daemon.events(session) as stream:
        retry = until("retry", stream)
    assert (retry["failure"], retry["attempt"], retry["dropped"]) == ("rate_limit", 1, False)
    with daemon.events(session, f"?after={retry['id']}") as stream:
        waiting = until("waiting", stream)
        assert (waiting["attempt"], waiting["attempts"], waiting["id"]) == (2, 6, None)
        assert waiting["until"] == retry["until"]
        daemon.post(f"/sessions/{session}/cancel")
        assert until("halt", stream)["by_user"]
    daemon.post(f"/sessions/{session}/messages")
    assert daemon.finish(session)["answer"] == "Watered."
