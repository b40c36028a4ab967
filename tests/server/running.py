"""Running the real daemon."""

import json
from contextlib import contextmanager

import httpx2

from tests.support import NO_AUTHORITIES, PATIENCE, eventually, kill


def until(kind, stream):
    return next(event for event in stream if event["type"] == kind)


class Daemon:
    """The real `byline serve`, and an HTTP client that holds its token."""

    def __init__(self, byline):
        self.byline, self.http = byline, None

    def start(self, port="0", options=()):
        self.process = self.byline.start("serve", "--port", port, *options, may_fork=True)
        self.sign_in = self.process.stdout.readline().strip()
        assert self.sign_in, self.process.stderr.read()
        self.url = self.sign_in.partition("/sign-in")[0]
        token = self.byline.home.api_token.read_text().strip()
        self.http = httpx2.Client(
            base_url=f"{self.url}/api",
            headers={"authorization": f"Bearer {token}"},
            timeout=PATIENCE,
            trust_env=False,
            verify=NO_AUTHORITIES,
        )
        return self

    def kill(self):
        kill(self.process)

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def begin(self, text, **facts):
        session = self.post("/sessions", workspace=str(self.byline.workspace), **facts)["id"]
        self.post(f"/sessions/{session}/messages", text=text)
        return session

    def finish(self, session):
        def is_over():
            detail = self.get(f"/sessions/{session}")
            return not detail["running"] and not detail["unfinished"]

        eventually(is_over)
        return self.get(f"/sessions/{session}/turn")

    @contextmanager
    def events(self, session, query="", **headers):
        def read(lines):
            number = None
            for line in lines:
                if line.startswith("id: "):
                    number = int(line[4:])
                elif line.startswith("data: "):
                    yield json.loads(line[6:]) | {"id": number}
                    number = None

        with self.http.stream("GET", f"/sessions/{session}/events{query}", headers=headers) as sent:
            yield read(sent.raise_for_status().iter_lines())
