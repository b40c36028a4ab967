import resource

import psutil
import pytest

from byline.server.sessions.idle import MOST_IDLE
from tests.doubles import Turn, bash, call
from tests.support import descendants, eventually

pytestmark = [pytest.mark.slow, pytest.mark.fresh]


def converse(daemon, model, turn):
    model.script = [turn, Turn("Done.")]
    session = daemon.begin("Go")
    assert daemon.finish(session)["answer"] == "Done."
    return session


def test_finished_conversations_keep_no_more_than_the_cap(daemon, model):
    def helpers():
        return len(descendants(daemon.process.pid, "netns_helper"))

    daemon.start()
    serving = converse(daemon, model, Turn(calls=[call("start", command="sleep 600")]))
    each = helpers()
    oldest, *_ = [converse(daemon, model, bash("true")) for _ in range(MOST_IDLE + 3)]

    eventually(lambda: helpers() == each * (MOST_IDLE + 1))

    assert each > 0
    assert [it["command"] for it in daemon.get(f"/sessions/{serving}")["processes"]] == [
        "sleep 600"
    ]
    model.script = [bash("echo $((6 * 7))th"), Turn("Done.")]
    daemon.post(f"/sessions/{oldest}/messages", text="Again")
    assert daemon.finish(oldest)["answer"] == "Done."
    assert "42th" in str(model.requests[-1])


def test_a_daemon_without_descriptors_says_so_and_recovers(daemon, model, workspace):
    daemon.start()
    converse(daemon, model, bash("true"))
    process = psutil.Process(daemon.process.pid)
    usual = process.rlimit(resource.RLIMIT_NOFILE)

    process.rlimit(resource.RLIMIT_NOFILE, (process.num_fds() + 3, usual[1]))
    refused = daemon.http.post("/sessions", json={"workspace": str(workspace)})
    process.rlimit(resource.RLIMIT_NOFILE, usual)

    assert "run out of file descriptors" in refused.json()["error"]
    converse(daemon, model, bash("touch ran"))
    assert (workspace / "ran").exists()
