"""A server that keeps what is posted to it, and fails on cue."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Posted(NamedTuple):
    time: float
    headers: dict
    body: bytes
    status: int


class Receiver:
    def __init__(self):
        self.posts = []
        self.script = []  # Pairs of a status and headers. After them, it answers `status`.
        self.status, self.reply = 204, b""
        handler = type("Handler", (_Handler,), {"receiver": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hooks/zq-secret-path"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body, receiver = self.rfile.read(int(self.headers["content-length"])), self.receiver
        status, headers = receiver.script.pop(0) if receiver.script else (receiver.status, {})
        given = {name.lower(): value for name, value in self.headers.items()}
        receiver.posts.append(Posted(time.monotonic(), given, body, status))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if status >= 400:  # As many servers do, it quotes the path.
            self.wfile.write(f"Cannot POST {self.path}".encode())
        else:
            self.wfile.write(receiver.reply)
