"""A proxy in this process, on a real port, with a lane to each kind of double."""

import asyncio
import http.client
import json
import socket
import threading
from contextlib import closing
from dataclasses import dataclass

import pytest
import uvloop

from byline.core.config.keys import store_key
from byline.core.system.files import write_private
from byline.proxy.server import serving
from byline.store import Database
from byline.store.access.tokens import create_token
from byline.store.db.driver import Driver
from byline.store.ledger.receipts import find_receipts
from tests.doubles import DOUBLES
from tests.support import PATIENCE, eventually

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
OWN = {"chat": "moonshot", "responses": "openai", "messages": "anthropic"}
every_client = pytest.mark.parametrize("dialect", PATHS)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def events(self):
        lines = [line[6:] for line in self.text.split("\n") if line.startswith("data: ")]
        return [line if line == "[DONE]" else json.loads(line) for line in lines]


class Gateway:
    def __init__(self, home, token=None):
        self.home, self.lanes = home, {}
        self._settings = ""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.database = Database(home.store).__enter__()
        self._store = f'database = "{home.store}"\n' if self.database.kind.is_remote else ""
        self.token = token or create_token(self.database, "tester", first_party=False)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=lambda: uvloop.run(self._serve()))
        self._thread.start()

    async def _serve(self):
        async with serving(self.home, self._listener) as self._server:
            while not self._stop.is_set():
                await asyncio.sleep(0.02)

    def close(self):
        self._stop.set()
        self._thread.join()
        self.database.__exit__()
        for double in self.lanes.values():
            double.close()

    def lane(self, kind, name=None, settings="", double=None):
        double, name = double or DOUBLES[kind](), name or kind
        double.name = f"{name}/{double.models[0]}"
        if kind == "codex":
            double.login = self.home.root / f"{name}.json"
            double.write_login(double.login)
            settings += f'\nlogin = "{double.login}"\ntoken_url = "{double.url}/oauth/token"'
        else:
            store_key(self.home, name, double.key)
        self._settings += (
            f'[lanes.{name}]\nkind = "{kind}"\nbase_url = "{double.url}"\n{settings}\n'
        )
        self.lanes[name] = double
        self.configure()
        return double

    def configure(self, more=""):
        """Sets everything but the lanes."""
        write_private(self.home.config, f"{self._store}{more}\n{self._settings}".encode())

    def reset(self):
        self.configure()
        self.sql("DELETE FROM cooldowns")
        for double in self.lanes.values():
            double.reset()

    def sql(self, statement, *values):
        with Driver(self.database) as driver:
            return driver.run(statement, *values)

    def connect(self, path, body, headers=None, method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"authorization": f"Bearer {self.token}", **(headers or {})}
        connection.request(method, PATHS.get(path, path), data, headers)
        return connection

    def send(self, path, body=None, headers=None, method="POST"):
        with closing(self.connect(path, body, headers, method)) as connection:
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def receipts(self, last=None):
        return list(find_receipts(self.database, last=last))

    @property
    def receipt(self):
        """The latest, once it is closed."""
        return eventually(lambda: [r for r in self.receipts(1) if r.status != "open"])[0]

    def settle(self):
        """Waits for shadows, which no client does."""
        eventually(lambda: not self._server.services.under_way)

    def noted(self, words):
        return any(words in change for change in self.receipt.changes)


def hello(dialect, model, said="Hello", **more):
    """The least request in a dialect."""
    messages = [{"role": "user", "content": said}]
    if dialect == "responses":
        return {"model": model, "input": messages, **more}
    return {
        "model": model,
        "messages": messages,
        **({"max_tokens": 9000} if dialect == "messages" else {}),
        **more,
    }
