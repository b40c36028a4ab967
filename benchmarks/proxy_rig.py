"""What the proxy's benchmarks share: a scratch home, processes that are cleaned up, and clients."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

BYLINE = (sys.executable, "-P", "-m", "byline")
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
KEY = "sk-benchmark-0123456789abcdef"
STREAMED = [f" word{n}" for n in range(199)]
USAGE = {"prompt_tokens": 20, "completion_tokens": 200, "total_tokens": 220}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def environment(home: Path) -> dict[str, str]:
    """Nothing is inherited, so no real key or address can be."""
    return {"PATH": os.defpath, "HOME": str(home), "BYLINE_HOME": str(home), "LANE_KEY": KEY}


def byline(home: Path, *arguments: str) -> str:
    done = subprocess.run(
        [*BYLINE, *arguments], env=environment(home), capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"byline {' '.join(arguments)}: {done.stdout}{done.stderr}")
    return done.stdout


class Server:
    def __init__(
        self, command: list[str], env: dict[str, str], port: int, probe: str, log: Path
    ) -> None:
        self.url = f"http://127.0.0.1:{port}"
        began = time.monotonic()
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
        while not self._answers(probe):
            if self.process.poll() is not None or time.monotonic() - began > 120:
                self.kill()
                raise RuntimeError(f"{command[0]} did not start: {log.read_text()[-2000:]}")
            time.sleep(0.01)
        self.ready_seconds = time.monotonic() - began

    def _answers(self, probe: str) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(self.url + probe, timeout=60):
            return True
        return False

    def _family(self) -> list[psutil.Process]:
        head = psutil.Process(self.process.pid)
        return [head, *head.children(recursive=True)]

    def cpu_seconds(self) -> float:
        """With its children's, those that have ended too."""
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self._family()) / 1e6

    def own_megabytes(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    def kill(self) -> None:
        with suppress(psutil.Error):
            for process in self._family():
                process.kill()
        self.process.wait()


def start_byline(home: Path, port: int) -> Server:
    command = [*BYLINE, "proxy", "--port", str(port)]
    return Server(command, environment(home), port, "/healthz", home / "log")


@contextmanager
def running(server: Server) -> Iterator[Server]:
    try:
        yield server
    finally:
        server.kill()


def summary(request: bytes) -> str:
    """The upstream's answer to a Chat request, which shows that all of that call reached it."""
    numbers = re.findall(rb"call-number-\d+", request)
    results = request.count(b'"tool_call_id"')
    return f"Hello. {results} results, and {b' '.join(numbers[-1:]).decode()} {len(numbers)} times."


def frame(payload: object) -> bytes:
    return b"data: %b\n\n" % json.dumps(payload).encode()


def chat_chunk(text: str, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o"}
    return frame(head | {"choices": [choice]} | ({"usage": USAGE} if finish else {}))


def chat_reply(text: str) -> dict[str, object]:
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "gpt-4o"}
    return head | {"choices": [choice], "usage": USAGE}
