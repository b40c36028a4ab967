"""A user's work with Byline, through its commands and routes alone.

`record.py` runs it on a release, and `test_interface.py` on today's code. It stands for programs
that were written against a release, so add to it, and leave the steps that it has as they are.
"""

import base64
import io
import json
import random
import sys
import threading
import time
from pathlib import Path

from PIL import Image

from tests.doubles import Turn, bash, call, refusal
from tests.releases.installation import CLAUDE, GPT, OWN_MODEL, TIMEOUT, until

CONNECTOR = Path(__file__).parents[1] / "agent" / "mcp" / "server.py"
DENIED_PORT, GRANTED_PORT = 28121, 28122
CLIENTS = ("codex", "claude-code", "pi", "opencode", "openai-sdk", "anthropic-sdk")
EXPORT_FORMATS = ("sft", "dpo", "kto", "atif", "rollouts")
SETTINGS = f"""\
default = "{CLAUDE}"

[lanes.anthropic]
kind = "anthropic"
base_url = "http://@ANTHROPIC_ADDRESS@"

[lanes.openai]
kind = "openai"
base_url = "http://@OPENAI_ADDRESS@"

[lanes.lab]
kind = "chat"
base_url = "http://@LAB_ADDRESS@"
first_party = true

[routes.smart]
models = ["{OWN_MODEL}"]

[experiments.trial]
route = "smart"
shadows = ["{GPT}"]

[network]
allow = ["@LAB_ADDRESS@"]

[proxy]
capture = true
keep_days = 36500  # Or a recorded home would lose its captures and reasoning with age.
"""


def fill_home(byline):
    """Stores some of everything. Returns what a user would have to know to go on with it."""
    _set_up(byline)
    facts = {"workspace_before": list_files(byline.workspace)}
    facts["token"] = byline.run("tokens", "create", "editor").strip()
    with byline.serving() as server:
        facts["approvals_session"] = _ask_for_approvals(byline, server)
        facts["summarised_session"] = _overflow_and_undo(byline, server)
        facts["stopped_session"] = _steer_and_stop(byline, server)
        facts["private_session"] = _work_in_private(byline, server)
        facts |= _call_the_proxy(byline, server, facts["token"])
        facts["experiment_session"] = _experiment(byline, server)
        _schedule(byline, server)
    _roll_out(byline)
    byline.run_each(
        ["tokens", "create", "trainee", "--first-party"],
        ["trainer", "set", OWN_MODEL, "--token", "trainee", "--version", "v2"],
        ["tokens", "create", "lost"],
        ["tokens", "revoke", "lost"],
        ["kill", "openai", "--reason", "Too dear"],
        ["revive", "openai", "--reason", "Cheaper now"],
        ["kill", "anthropic/claude-haiku-4-5", "--reason", "Retired"],
    )
    facts["main_session"] = _work_with_images(byline)
    facts["main_signatures"] = byline.anthropic.issued[-3:]
    assert not byline.rejections, byline.rejections
    return facts


def read_home(byline, facts):
    """Everything that Byline says of what it has stored, by the command or path that asks."""
    compared = facts["experiment_session"]
    exported = [facts[f"{it}_session"] for it in ("main", "summarised", "stopped")]
    commands = [
        *([f"{it} --json"] for it in ("sessions", "receipts", "usage", "feedback", "consent")),
        *([f"{it} --json"] for it in ("approvals", "network", "privacy", "schedules", "skills")),
        *([f"{it} --json"] for it in ("tokens list", "keys list", "kill", "trainer")),
        *([f"export --format {it}"] for it in EXPORT_FORMATS),
        *(["sessions export", it] for it in exported),
        ["experiment report --json"],
        ["compare --json", compared],
        ["seen --json", "chart.png"],
        ["capture", facts["client_receipt"]],
        ["undo --json", "--dry-run"],
    ]
    results = zip(commands, byline.rows_of_each(commands), strict=True)
    printed = [{"command": command, "rows": rows} for command, rows in results]
    remove_repeating_schedules(byline)
    with byline.serving() as server:
        sessions = [it["id"] for it in server.request("GET /api/sessions")]
        routes = [["GET /api/sessions"], ["GET /api/schedules"]]
        for tail in ("", "/turn"):
            routes += [["GET /api/sessions/{}" + tail, it] for it in sessions]
        routes.append(["GET /api/sessions/{}/receipts", compared])
        answered = [{"route": it, "body": server.request(*it)} for it in routes]
        events = {it: server.stored_events(it) for it in sessions}
    return {"commands": printed, "routes": answered, "events": events}


def use_the_rest(byline, facts, page_routes):
    """What a recorded home has no need of. Returns those of `page_routes` that are served."""
    manifest = byline.root / "manifest.jsonl"
    commands = [
        # These choices are checked by the commands themselves, so Typer cannot list them.
        *([f"usage --json --by {it}"] for it in ("model", "lane", "token", "day")),
        *([f"connect --json {it}", "--model", GPT] for it in CLIENTS),
        ["models --json", "--all"],
        ["explain --json", "smart"],
        ["audit --jsonl", byline.home / "byline.db", "--fail-on", "unmasked,outlier,skipped"],
        ["export --format sft", "--manifest", manifest],
    ]
    byline.rows_of_each(commands)
    byline.outputs["export manifest"] += map(json.loads, manifest.read_text().splitlines())
    with byline.serving() as server:
        _run_a_process(byline, server)
        _fail_and_delete(byline, server)
        for line in server.request("GET /metrics").splitlines():
            if line.startswith("# TYPE byline_"):
                byline.outputs["metric " + line.removeprefix("# TYPE ")].append({})
        server.request("GET /healthz")
        server.request("HEAD /healthz")
        server.request("GET /v1/models", token=facts["token"])
        server.request("GET /v1/models/{}", CLAUDE, token=facts["token"])
        server.request("GET /v1/models", token="byl_unknown", status=401)
        server.request("GET /api/sessions", token=facts["token"], status=401)
        assert server.http.get(server.sign_in).is_redirect, "signing in failed"
        assert server.http.get("/").is_success, "the cookie was refused"
        served = [route for route in page_routes if _is_served(server, route)]
    connector = {"command": sys.executable, "args": [str(CONNECTOR)]}
    (byline.home / "mcp.json").write_text(json.dumps({"mcpServers": {"notes": connector}}))
    byline.rows("connectors --json")
    assert not byline.rejections, byline.rejections
    return served


def remove_repeating_schedules(byline):
    """In a recorded home they have come due, so the daemon would run them."""
    for schedule in byline.rows("schedules --json"):
        if schedule["cron"]:
            byline.run("schedules", "remove", schedule["id"])


def list_files(folder):
    """Each path below `folder`, with its mode and, for a file, its bytes in Base64."""
    return {
        str(path.relative_to(folder)): {"mode": f"{path.stat().st_mode & 0o777:o}"}
        | ({} if path.is_dir() else {"base64": _base64(path.read_bytes())})
        for path in sorted(folder.rglob("*"))
    }


def _set_up(byline):
    byline.home.mkdir(mode=0o700)
    skill = byline.home / "skills" / "count"
    for folder in (skill, byline.workspace / "empty"):
        folder.mkdir(parents=True)
    (byline.home / "config.toml").write_text(byline.from_placeholders(SETTINGS))
    (byline.home / "AGENTS.md").write_text("Be brief.\n")
    (skill / "SKILL.md").write_text("---\nname: count\ndescription: Count birds\n---\nCount.\n")
    files = {
        "notes.txt": "Two herons, by the café.\n".encode(),
        "count.sh": b"#!/bin/sh\nwc -l notes.txt\n",
        "diary.txt": b"Dear diary.\n",
        "photo.png": _picture(1, "PNG"),
        "chart.png": _picture(2, "PNG"),
        "map.jpg": _picture(3, "JPEG"),
        "sketch.png": _picture(4, "PNG"),
        "report.pdf": _picture(5, "PDF"),
    }
    for name, data in files.items():
        (byline.workspace / name).write_bytes(data)
    (byline.workspace / "count.sh").chmod(0o755)
    for name, double in byline.lanes.items():
        byline.run("keys", "set", name, input=double.key)
    byline.run("privacy", "mark", "diary.txt")
    byline.run("consent", "on")


def _work_with_images(byline):
    """The latest turn to change files, so the one that `undo` takes back."""
    byline.anthropic.script = [
        Turn(
            "Looking.",
            [
                call("plan", steps=["Look", "Write"], done=1),
                call("read", path="chart.png"),
                call("remember", text="The user counts herons."),
                call("subagent", task="Read the map", model=GPT),
            ],
            thinking="The chart comes first.",
        ),
        Turn(
            calls=[
                call("write", path="notes.txt", content="Three herons.\n"),
                call("bash", command="rm count.sh && rmdir empty && echo 3 > total.txt"),
            ],
            thinking="Now the notes.",
        ),
        Turn("There are three herons.", thinking="That is all."),
    ]
    byline.openai.script = [Turn(calls=[call("read", path="map.jpg")]), Turn("It shows a lake.")]
    attached = ("--attach", "photo.png", "--attach", "report.pdf", "--attach", "notes.txt")
    (turn,) = byline.rows("run --json", "Count the herons", *attached)
    byline.run("feedback", turn["bylines"][-1]["id"], "up")
    return turn["session"]


def _ask_for_approvals(byline, server):
    session = _new_session(byline, server)
    byline.anthropic.script = [
        Turn(calls=[call("fetch", url=byline.openai.url), call("fetch", url=byline.lab.url)]),
        Turn(calls=[call("start", command="true", port=DENIED_PORT)]),
        Turn(calls=[call("start", command="true", port=GRANTED_PORT)]),
        Turn(calls=[call("schedule", task="Count again", at="2999-01-01T09:00")]),
        Turn("I could not find it."),
    ]
    photo = _attachment(byline, "photo.png")  # The main session has the same bytes.
    with server.turn(session, text="Look this bird up", attachments=[photo]) as events:
        for answer in ("no", "always", "once"):
            approval = until("approval", events)["approval"]
            server.request("POST /api/approvals/{}", approval["id"], answer=answer)
    return session


def _overflow_and_undo(byline, server):
    session = _new_session(byline, server)
    byline.anthropic.script = [
        Turn("Words. " * 1500, [call("write", path="draft.txt", content="Draft.\n")]),
        Turn("Drafted."),
        refusal(400, "prompt is too long: 9000 tokens > 8000 maximum"),
        Turn("A draft was written."),
        Turn("It is good."),
    ]
    server.say(session, text="Write a draft")
    server.say(session, text="Is it good?")
    workspace = str(byline.workspace)
    plan = server.request("POST /api/undo", workspace=workspace, dry_run=True)["plan"]
    server.request("POST /api/undo", workspace=workspace, turns=1, redo=False, only_if=plan)
    return session


def _steer_and_stop(byline, server):
    session = _new_session(byline, server, model=GPT)
    server.request("POST /api/sessions/{}/model", session, model=CLAUDE)
    byline.anthropic.script = [Turn("Half a", stall=True), Turn("And a", stall=True)]
    with server.turn(session, text="Describe a heron") as events:
        until("text", events)
        server.request("POST /api/sessions/{}/cancel", session)
    with server.turn(session) as events:
        until("text", events)
        steering = {"text": "This one", "attachments": [_attachment(byline, "sketch.png")]}
        server.request("POST /api/sessions/{}/messages", session, **steering)
        server.request("POST /api/sessions/{}/cancel", session)
    return session


def _work_in_private(byline, server):
    session = _new_session(byline, server, model=OWN_MODEL, private=False, sandbox="auto")
    server.request("POST /api/sessions/{}/private", session)
    byline.lab.script = [Turn(calls=[call("remember", text="The user keeps a diary.")]), Turn("Ok")]
    diary = {"path": str(byline.workspace / "diary.txt")}
    server.say(session, text="Read my diary", attachments=[diary])
    return session


def _call_the_proxy(byline, server, token):
    """A Chat client cannot hold signed reasoning, so Byline keeps that for it."""
    byline.anthropic.script = [Turn("A heron."), Turn(calls=[call("look", at="it")])]
    byline.openai.script = [Turn("Hello.")]
    url = f"data:image/png;base64,{_attachment(byline, 'photo.png')['data']}"
    parts = [{"type": "text", "text": "Name it"}, {"type": "image_url", "image_url": {"url": url}}]
    history, hello = [{"role": "user", "content": parts}], [{"role": "user", "content": "Hello"}]
    chat = {"token": token, "model": CLAUDE, "reasoning_effort": "high"}
    server.request("POST /v1/chat/completions", messages=history, **chat)
    signatures = byline.anthropic.issued[-1:]
    tools = [{"name": "look", "input_schema": {"type": "object"}}]
    asked = {"token": token, "model": CLAUDE, "messages": hello}
    server.request("POST /v1/messages", max_tokens=99, tools=tools, **asked)
    server.request("POST /v1/messages/count_tokens", **asked | {"model": GPT})
    server.request("POST /v1/responses", token=token, model=GPT, input="Hello", store=False)
    receipt = byline.rows("receipts --json", "--token", "editor")[0]["id"]
    server.request("POST /v1/feedback", token=token, receipt=receipt, score=0.75)
    history.append({"role": "assistant", "content": "A heron."})
    return {"client_history": history, "client_signatures": signatures, "client_receipt": receipt}


def _experiment(byline, server):
    session = _new_session(byline, server, model="smart")
    byline.lab.script = [Turn("A bird."), Turn("A wading bird.")]
    byline.openai.script = [Turn("An animal.")]
    answer = server.say(session, text="What is a heron?")["bylines"][0]["id"]

    def shadow_has_ended():
        shadows = server.request("GET /api/sessions/{}/turn", session)["shadows"]
        return [it["status"] for it in shadows] == ["ok"]

    _wait_for(shadow_has_ended)
    byline.rows("run --json", "--session", session)
    (compared,) = byline.rows("compare --json", session, "--model", OWN_MODEL)
    server.request("POST /api/feedback", receipt=answer, thumb="up")
    server.request(
        "POST /api/feedback", receipt=compared["others"][0]["receipt"]["id"], over=answer
    )
    return session


def _schedule(byline, server):
    byline.run("schedules", "add", "Leap", "--cron", "0 9 29 2 *", "--zone", "Europe/Zurich")
    wanted = {"task": "Rest", "workspace": str(byline.workspace), "model": GPT, "private": False}
    made = server.request("POST /api/schedules", cron="0 9 29 2 *", zone="UTC", **wanted)
    server.request("GET /api/schedules")
    server.request("DELETE /api/schedules/{}", made["id"])
    asked = threading.Event()
    byline.openai.script = [Turn("Rested.", before=asked.set)]
    server.request("POST /api/schedules", at="1s", **wanted)
    _wait_for(asked.is_set)
    query = {"workspace": str(byline.workspace)}
    _wait_for(
        lambda: not any(it["running"] for it in server.request("GET /api/sessions", query=query))
    )


def _roll_out(byline):
    task = {"id": "sum", "prompt": "Add 1 and 2", "files": {"n.txt": "1\n2\n"}, "check": "true"}
    (tasks := byline.root / "tasks.jsonl").write_text(json.dumps(task))
    byline.lab.script = [Turn("3")]
    byline.rows("rollout --json", tasks, "-n", 1, "--model", OWN_MODEL, "--version", "v1")


def _run_a_process(byline, server):
    session = _new_session(byline, server)
    serve = call("start", command="python3 -m http.server -b 127.0.0.1 28123", port=28123)
    byline.anthropic.script = [
        Turn(calls=[call("plan", steps=["Serve"]), serve]),
        bash("touch served"),
        Turn("It is running."),
    ]
    with server.turn(session, text="Serve it") as events:
        approval = until("approval", events)["approval"]
        server.request("POST /api/approvals/{}", approval["id"], answer="session")
    byline.rows("approvals --json")
    (process,) = server.request("GET /api/sessions/{}", session)["processes"]
    server.request("DELETE /api/sessions/{}/processes/{}", session, process["number"])
    server.request("POST /api/undo", workspace=str(byline.workspace))
    byline.rows("undo --json", "--redo")


def _fail_and_delete(byline, server):
    byline.anthropic.script = [refusal(400, "No.")]
    (failed,) = byline.rows("run --json", "Try", status=1)
    unattended = Turn(calls=[call("schedule", task="Later", at="2999-01-01T09:00")])
    byline.anthropic.script = [Turn("Yes."), unattended, Turn("Half a", stall=True)]
    (detached,) = byline.rows("run --detach --json", "Try again")
    session = detached["session"]
    _wait_for(lambda: server.request("GET /api/sessions/{}/turn", session)["answer"])
    _wait_for(lambda: not server.request("GET /api/sessions/{}", session)["running"])
    with server.events(session) as events:
        until("status", events)
        server.request("POST /api/sessions/{}/messages", session, text="Do it later")
        until("notice", events)
        until("text", events)
    server.request("POST /api/sessions/{}/private", session, status=409)
    server.request("POST /api/sessions/{}/cancel", session)
    server.request("POST /api/sessions/{}/model", failed["session"], model=None)
    server.request("DELETE /api/sessions/{}", failed["session"])
    server.request("GET /api/sessions/{}", failed["session"], status=404)
    server.request("POST /api/sessions", workspace="relative", status=400)


def _is_served(server, route):
    """Asks which methods the path takes, since a POST could start a download."""
    method, path = route.split()
    headers = {"origin": str(server.http.base_url).rstrip("/")}
    response = server.http.options(path.replace("{}", "1"), headers=headers)
    return method in response.headers.get("allow", "").split(",")


def _new_session(byline, server, **choices):
    return server.request("POST /api/sessions", workspace=str(byline.workspace), **choices)["id"]


def _attachment(byline, name):
    return {"name": name, "data": _base64((byline.workspace / name).read_bytes())}


def _picture(seed, kind):
    picture = Image.frombytes("RGB", (6, 6), random.Random(seed).randbytes(108))
    picture.save(data := io.BytesIO(), kind)
    return data.getvalue()


def _base64(data):
    return base64.b64encode(data).decode()


def _wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
