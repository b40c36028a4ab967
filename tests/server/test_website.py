"""The whole story, through the real commands. It is also row 27 of the known faults."""

import json
import threading

import pytest

from tests.doubles import Turn, bash, call
from tests.support import eventually

BRIEF = "A bakery that is called Crumb and opens at six."


@pytest.mark.slow
def test_two_subagents_build_a_site_through_a_change_of_model_and_a_kill(
    byline, daemon, model, lane, workspace
):
    designer, writer = lane("openai"), lane("ollama", "lab", "first_party = true")
    successor = lane("gemini")
    byline.configure(f'[routes.frontend]\ndescription = "Styles"\nmodels = ["{designer.name}"]')
    (workspace / "brief.txt").write_text(BRIEF)
    written = threading.Event()
    tasks = [
        call("subagent", task="Style the site", model="frontend"),
        call("subagent", task="Write the page", model=writer.name),
    ]
    model.script = [Turn(calls=[call("read", path="brief.txt")]), Turn(calls=tasks)]
    designer.script = [
        Turn(calls=[call("write", path="site/style.css", content="h1 { color: peru }")]),
        bash("echo once >>count; sleep 600"),
        Turn("Styled."),
    ]
    writer.script = [
        Turn(calls=[call("read", path="brief.txt")]),
        Turn(calls=[call("write", path="site/index.html", content="<h1>Crumb</h1>")]),
        Turn("Written.", before=written.set),
    ]
    successor.script = [bash("cat site/*"), Turn("The site is ready.")]

    daemon.start()
    session = byline.run("Build the site in brief.txt", "--detach")["session"]
    eventually(lambda: written.is_set() and (workspace / "count").exists())
    eventually(lambda: sum(row["running"] for row in daemon.get("/sessions")) == 2)
    daemon.post(f"/sessions/{session}/model", model=successor.name)
    daemon.kill()
    turn = daemon.start().finish(session)

    assert turn["answer"] == "The site is ready."
    assert (workspace / "count").read_text() == "once\n"
    assert "This call was interrupted" in json.dumps(designer.requests[-1])
    handed_on = json.dumps(successor.requests[-1])
    assert all(it in handed_on for it in (BRIEF, "Styled.", "Written.", "<h1>Crumb</h1>h1 { color"))
    assert not any(it.rejections or it.script for it in (model, designer, writer, successor))
    byline("verify")

    reasons = {receipt["model"]: receipt["reason"] for receipt in turn["bylines"]}
    assert reasons[model.name] == "it is your default"
    assert f"{model.name} picked that route for this subagent" in reasons[designer.name]
    assert reasons[writer.name] == f"{model.name} picked it for this subagent"
    assert reasons[successor.name] == "you named it through the API"
    assert [receipt["status"] for receipt in turn["bylines"]] == ["ok"] * 10
    shown = byline("sessions", "show", session).stdout
    assert all(f"{name} · lane" in shown for name in reasons)

    tree = {(row["parent"], *sorted(row["models"])) for row in byline.rows("sessions")}
    own = (None, model.name, successor.name)
    assert tree == {own, (session, designer.name), (session, writer.name)}

    def seen(path):
        rows = byline.rows("seen", path)
        return {(row["model"], row["exposure"], len(row["receipts"])) for row in rows}

    assert seen("brief.txt") == {
        (model.name, "shown", 1),
        (successor.name, "shown", 2),
        (writer.name, "retold", 1),
        (writer.name, "shown", 2),
        (designer.name, "retold", 3),
    }
    assert seen("site/style.css") == {(designer.name, "shown", 2), (successor.name, "retold", 2)}
    assert seen("count") == set()  # The command that wrote it was killed, and its output lost.
