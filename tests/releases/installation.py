"""One Byline, of any release, with its home, workspace and providers under one folder.

It is reached only through its commands and routes, so nothing here imports `byline`.
"""

import hashlib
import json
import os
import secrets
import subprocess
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path

import httpx2

from tests.doubles import MessagesDouble, ResponsesDouble
from tests.doubles.trainers import VllmDouble

TIMEOUT = 120
CLAUDE, GPT, OWN_MODEL = "anthropic/claude-opus-4-8", "openai/gpt-5.5", "lab/policy"


class LastingSignatures(MessagesDouble):
    """Accepts what it signed in an earlier run, in another folder and on other ports.

    A signature still covers the system prompt, the tools and every earlier message.
    """

    def __init__(self, to_placeholders):
        super().__init__()
        self._to_placeholders = to_placeholders

    def seal(self, text):
        return hashlib.sha256(self._to_placeholders(text).encode()).hexdigest()

    def reply(self, turn, body):
        # A random id is in base 58 only by chance, and the receipt's `host` would follow that.
        number = secrets.token_hex(10).replace("0", "z")
        return super().reply(turn, body) | {"id": f"msg_01Aa{number}"}


class Installation:
    def __init__(self, python, root, cache, forks=None):
        command = [str(python), "-P", "-m", "byline"]
        self.command = forks.command(command) if forks else command
        self.python, self.root = python, root.resolve()
        self.home, self.workspace = self.root / "home", self.root / "workspace"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root / "user"),
            "BYLINE_HOME": str(self.home),
            "BYLINE_CACHE": str(cache),
            "TMPDIR": str(self.root / "user"),
            "TZ": "UTC",
            "LANG": "C.UTF-8",
        }
        (self.root / "user").mkdir()
        self.outputs = defaultdict(list)  # All JSON so far, by its command, route or event.
        self._stack = ExitStack()
        self.anthropic = LastingSignatures(self.to_placeholders)
        self.openai, self.lab = ResponsesDouble(), VllmDouble()
        self.lanes = {"anthropic": self.anthropic, "openai": self.openai, "lab": self.lab}
        for name, double in self.lanes.items():
            double.key = f"key-of-the-{name}-double"
            self._stack.callback(double.close)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def rejections(self):
        return [it for double in self.lanes.values() for it in double.rejections]

    def placeholders(self):
        """What depends on this run's folder and ports, by the name that a recording has for it.

        The two digests are made as released code makes them. If later code makes them otherwise,
        it will not find the snapshots or send the reasoning, and the tests fail.
        """
        found = {
            "@ROOT@": str(self.root),
            "@ROOT_IN_HEX@": os.fsencode(self.root).hex().upper(),
            "@SNAPSHOTS@": _sha256(str(self.workspace))[:32],
        }
        dialects = {CLAUDE: "messages", GPT: "responses", OWN_MODEL: "chat"}
        for name, dialect in dialects.items():
            lane, model = name.split("/")
            double = self.lanes[lane]
            account = [model, dialect, f"{double.url}/v1", double.key]
            issuer = json.dumps(account, separators=(",", ":"))
            found[f"@{lane.upper()}_ISSUER@"] = _sha256(issuer)[:16]
            found[f"@{lane.upper()}_ADDRESS@"] = double.url.removeprefix("http://")
        return found

    def to_placeholders(self, text):
        for name, value in self.placeholders().items():
            text = text.replace(value, name)
        return text

    def from_placeholders(self, text):
        for name, value in self.placeholders().items():
            text = text.replace(name, value)
        return text

    def run(self, *arguments, status=0, input=""):
        return self._output([*self.command, *map(str, arguments)], status, input)

    def run_each(self, *commands):
        """Quicker than `run`, for commands that start no other process."""
        script = Path(__file__).with_name("run_commands.py")
        given = json.dumps([[str(word) for word in command] for command in commands])
        return json.loads(self._output([self.python, "-P", script], 0, given))

    def rows(self, name, *arguments, status=0):
        """Runs a command that prints JSON Lines. `name` is the part that decides their fields."""
        return self._keep_rows(name, self.run(*name.split(), *arguments, status=status))

    def rows_of_each(self, commands):
        printed = self.run_each(*([*name.split(), *rest] for name, *rest in commands))
        return [self._keep_rows(it[0], text) for it, text in zip(commands, printed, strict=True)]

    def _keep_rows(self, name, printed):
        rows = [json.loads(line) for line in printed.splitlines()]
        self.outputs[f"byline {name}"] += rows
        return rows

    def _output(self, command, status, input):
        done = subprocess.run(
            command,
            cwd=self.workspace,
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert done.returncode == status, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    @contextmanager
    def serving(self):
        with (self.root / "serve.log").open("w+") as log, ExitStack() as stack:
            process = subprocess.Popen(
                [*self.command, "serve", "--port", "0"],
                cwd=self.workspace,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            sign_in = process.stdout.readline().strip()
            assert sign_in, (self.root / "serve.log").read_text()
            url = sign_in.partition("/sign-in")[0]
            http = httpx2.Client(base_url=url, timeout=TIMEOUT, trust_env=False)
            token = (self.home / "api-token").read_text().strip()
            yield Server(stack.enter_context(http), sign_in, token, self.outputs)


class Server:
    """A client of `byline serve`: its API, its page and its proxy."""

    def __init__(self, http, sign_in, token, outputs):
        self.http, self.sign_in, self._token, self._outputs = http, sign_in, token, outputs

    def request(self, route, *ids, token=None, status=None, query=None, **body):
        """`route` is such as `GET /api/sessions/{}`, and `ids` fill its gaps."""
        method, path = route.split()
        response = self.http.request(
            method,
            path.format(*ids),
            params=query,
            json=body or None,
            headers={"authorization": f"Bearer {token or self._token}"},
        )
        expected = response.status_code == status if status else response.is_success
        assert expected, f"{route}: {response.status_code} {response.text}"
        is_json = response.content and "json" in response.headers.get("content-type", "")
        answer = response.json() if is_json else None
        headers = {k: v for k, v in response.headers.items() if k.startswith("x-byline-")}
        seen = {"body": answer} if is_json else {}
        self._outputs[f"{route} {response.status_code}"].append(seen | {"headers": headers})
        return answer if is_json else response.text

    @contextmanager
    def events(self, session, **query):
        """Each event as a dict, with the `id` of its frame under `sse_id` if it has one."""

        def read(lines):
            frame, idle = {}, 0
            for line in lines:
                if line.startswith("id: "):
                    frame = {"sse_id": int(line[4:])}
                elif line.startswith("data: "):
                    event, frame, idle = json.loads(line[6:]) | frame, {}, 0
                    self._outputs[f"event {event['type']}"].append(event)
                    yield event
                elif line.startswith(":"):  # One a second, so the client's timeout never ends it.
                    idle += 1
                    assert idle < TIMEOUT, "the awaited event never came"

        path = f"/api/sessions/{session}/events"
        headers = {"authorization": f"Bearer {self._token}"}
        with self.http.stream("GET", path, params=query, headers=headers) as response:
            response.raise_for_status()
            self._outputs["GET /api/sessions/{}/events 200"].append({})
            yield read(response.iter_lines())

    def stored_events(self, session):
        with self.events(session) as stream:
            return list(takewhile(lambda event: event["type"] != "status", stream))

    @contextmanager
    def turn(self, session, **message):
        """Sends a message, and gives that turn's events as they come. It attends to approvals."""

        def until_it_ends(stream):
            began = False
            for event in stream:
                yield event
                if event["type"] == "status" and event["session"] == session:
                    if began and not event["running"]:
                        return
                    began = event["running"]

        after = self.request("GET /api/sessions/{}", session)["length"]
        with self.events(session, attend="true", after=after) as stream:
            until("status", stream)
            self.request("POST /api/sessions/{}/messages", session, **message)
            yield (events := until_it_ends(stream))
            for event in events:
                assert event["type"] != "approval", f"nobody expected {event}"

    def say(self, session, **message):
        with self.turn(session, **message):
            pass
        turn = self.request("GET /api/sessions/{}/turn", session)
        assert turn["error"] is None, turn["error"]
        return turn


def until(kind, events):
    found = next((event for event in events if event["type"] == kind), None)
    assert found, f"the turn ended with no {kind} event"
    return found


def _sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()
