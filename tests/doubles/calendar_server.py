"""Real Radicale, in a process of its own, and a relay in front of it that adds faults."""

import http.client
import itertools
import re
import socket
import subprocess
import sys
import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSWORD = "pässword with spaces"
USERS = [f"user{number}" for number in range(300)]


class Radicale:
    def __init__(self, port):
        self.port, self.users = port, iter(USERS)

    def request(self, method, path, body=b"", headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            return response.status, dict(response.getheaders()), response.read()
        finally:
            connection.close()


@contextmanager
def radicale(folder):
    (folder / "users").write_text("".join(f"{it}:{PASSWORD}\n" for it in USERS), "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {
        "config": "",
        "server-hosts": f"127.0.0.1:{port}",
        "auth-type": "htpasswd",
        "auth-htpasswd-filename": folder / "users",
        "auth-htpasswd-encryption": "plain",
        "auth-delay": 0,
        "storage-filesystem-folder": folder / "data",
        "logging-level": "error",
    }
    arguments = [str(it) for name, value in options.items() for it in (f"--{name}", value)]
    with subprocess.Popen([sys.executable, "-m", "radicale", *arguments]) as process:
        try:
            server = Radicale(port)
            for attempt in itertools.count():
                try:
                    server.request("OPTIONS", "/")
                    break
                except ConnectionError:
                    assert process.poll() is None and attempt < 1200
                    time.sleep(0.05)
            yield server
        finally:
            process.kill()


class Owner:
    """A new user with one calendar, as another program of theirs would use it."""

    def __init__(self, server):
        self.server, self.user = server, next(server.users)
        self.make("main")

    def request(self, method, path, body=b""):
        login = b64encode(f"{self.user}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Depth": "1"}
        status, _, data = self.server.request(method, f"/{self.user}/{path}", body, headers)
        assert status < 300, (status, data)
        return data.decode()

    def make(self, calendar):
        self.request("MKCALENDAR", f"{calendar}/")

    def put(self, uid, *events, calendar="main"):
        text = ics(*(f"UID:{uid} DTSTAMP:20300101T000000Z {it}" for it in events))
        self.request("PUT", f"{calendar}/{uid}.ics", text)

    @property
    def text(self):
        return re.sub(r"\r\n ", "", self.request("GET", "main/"))


def ics(*events, head=""):
    """Each event's lines are parted by a space before a name in capitals."""
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:test", head]
    lines += [f"BEGIN:VEVENT {it} END:VEVENT" for it in events] + ["END:VCALENDAR"]
    return re.sub(r" +(?=[A-Z-]{3,}[:;])", "\r\n", " ".join(lines)).encode() + b"\r\n"


class Relay(ThreadingHTTPServer):
    """`faults` are pairs of a method and a function, each used once in place of `forward`."""

    def __init__(self, upstream, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.faults, self.seen, self.files = upstream, [], [], {}
        self.closing = threading.Event()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()

    def count(self, method):
        return sum(it.command == method for it in self.seen)


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        faults = self.server.faults
        if faults and faults[0][0] == self.command:
            reply = faults.pop(0)[1](self)
        elif self.path in self.server.files:
            reply = 200, {}, self.server.files[self.path]
        else:
            reply = self.forward()
        if reply:
            status, headers, body = reply
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_PUT = do_DELETE = do_PROPFIND = do_REPORT = handle_any

    def forward(self):
        return self.server.upstream.request(self.command, self.path, self.body, self.headers)

    def log_message(self, *_):
        pass


def lose_request(request):
    pass


def lose_reply(request):
    request.forward()


def hang(request):
    request.server.closing.wait(60)
