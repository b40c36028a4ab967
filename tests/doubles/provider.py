"""What the doubles share: a server, a script of turns, and a way to go wrong on cue."""

import base64
import hashlib
import hmac
import io
import json
import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments as JSON text)
    thinking: str = "Let me think."
    truncated: bool = False  # The model hits its output limit.
    cut: bool = False  # The connection drops after the text.
    stall: bool = False  # Nothing follows the text until the client leaves.
    pings: bool = False  # Only keep-alives follow the text, until the client leaves.
    raw: tuple | None = None  # (status, headers, body) in place of a reply.
    fails: dict | None = None  # An event that follows the stream's first, and ends it.
    before: object = None  # Called when the request has arrived.


def call(name, /, **arguments):
    return name, json.dumps(arguments)


def bash(command):
    return Turn(calls=[call("bash", command=command)])


def refusal(status, message, headers=None, **fields):
    return Turn(raw=(status, headers or {}, json.dumps({"error": {"message": message, **fields}})))


class Rejected(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


def require(condition, message, status=400):
    if not condition:
        raise Rejected(message, status)


def only_fields(value, allowed, where):
    unknown = sorted({k for k, v in value.items() if v is not None} - set(allowed.split()))
    require(not unknown, f"{where}: unknown fields {unknown}")


def require_image(encoded):
    try:
        Image.open(io.BytesIO(base64.b64decode(encoded.rpartition(",")[2]))).load()
    except (OSError, ValueError):
        raise Rejected("Could not process image") from None


def require_closed(schema, all_required=True):
    """The rules for a schema that is to be enforced."""
    if isinstance(schema, dict) and "properties" in schema:
        require(schema.get("additionalProperties") is False, "additionalProperties must be false")
        loose = set(schema["properties"]) - set(schema.get("required", []))
        require(not (all_required and loose), "strict needs every property required")
        for inner in schema["properties"].values():
            require_closed(inner, all_required)


def require_plain_root(schema):
    require(schema.get("type") == "object", "a tool's schema must have the type object")
    require(not {"anyOf", "oneOf", "allOf"} & set(schema), "no anyOf at a schema's top level")


def marked_blocks(value):
    if isinstance(value, dict) and "cache_control" in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from marked_blocks(inner)


def require_sound_markers(prompt):
    """Anthropic's rules on cache_control."""
    blocks = list(marked_blocks(prompt))
    require(len(blocks) <= 4, "at most 4 cache breakpoints")
    require(all(b.get("text", "none").strip() for b in blocks), "cache_control on empty text")
    lives = [block["cache_control"].get("ttl", "5m") for block in blocks]
    require(lives == sorted(lives), "a ttl='1h' block must not come after a ttl='5m' block")


def images_in(value):
    if isinstance(value, dict) and value.get("type") in ("image", "image_url", "input_image"):
        source = value.get("source") or value["image_url"]
        encoded = source if isinstance(source, str) else source.get("data") or source["url"]
        if not encoded.startswith("http"):
            yield encoded
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from images_in(inner)


def pieces(text):
    return [text[n : n + 7] for n in range(0, len(text), 7)]


class Provider:
    """A subclass gives `path`, `model`, `key_of`, `check`, `reply`, `events` and `error`."""

    def __init__(self):
        self.key = f"sk-test-{secrets.token_hex(16)}"
        self.script = []
        self.improvise = None  # Makes a turn from the request, once the script has run out.
        self.requests = []
        self.headers = []
        self.streamed = []
        self.rejections = []
        self.issued = []  # Reasoning that was handed out.
        self.returned = []  # For each request, the reasoning that came back.
        self.lookups = []  # The paths of requests that were not model calls.
        self.connections = 0
        self.client_left = threading.Event()
        self._secret = secrets.token_bytes(16)
        self._lock = threading.Lock()
        handler = type("Handler", (_Handler,), {"provider": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def rotate_secret(self):
        """From now on, it rejects the reasoning that it has issued."""
        self._secret = secrets.token_bytes(16)

    def seal(self, text):
        return hmac.new(self._secret, text.encode(), hashlib.sha256).hexdigest()

    def accept(self, path, headers, body):
        with self._lock:
            model = self.model_of(path, body)
            # As OpenAI does, it quotes a wrong key back.
            key = self.key_of(headers)
            require(key == self.key, f"Incorrect API key provided: {key}", 401)
            self.requests.append(body)
            self.headers.append(headers)
            self.streamed.append(bool(self.streams(path, body)))
            require(model in self.models, f"model: {model}", 404)
            for image in images_in(body):
                require_image(image)
            self.returned.append(self.check(body, headers))
            require(self.script or self.improvise, "the script has run out", 500)
            return self.script.pop(0) if self.script else self.improvise(body)

    def look_up(self, path, headers, body):
        """The answer at an address that is not a model call."""
        require(path.partition("?")[0] == self.models_path, f"no route {path}", 404)
        key = self.key_of(headers)
        require(key == self.key, f"Incorrect API key provided: {key}", 401)
        return self.listing(headers)

    @property
    def models_path(self):
        return re.sub(r"/(chat/completions|responses|messages)$", "/models", self.path)

    def listing(self, headers):
        return {"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]}

    def model_of(self, path, body):
        require(path == self.path, f"no route {path}", 404)
        return body.get("model")

    def streams(self, path, body):
        return body.get("stream")

    def reset(self):
        for record in (
            self.script,
            self.requests,
            self.headers,
            self.streamed,
            self.rejections,
            self.issued,
            self.returned,
            self.lookups,
        ):
            record.clear()
        self.client_left.clear()

    def key_of(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.provider.connections += 1
        super().setup()

    def log_message(self, *_):
        pass

    def do_GET(self, body=None):
        provider = self.provider
        provider.lookups.append(self.path)
        try:
            self._whole(200, {}, json.dumps(provider.look_up(self.path, self.headers, body)))
        except Rejected as rejection:
            self._whole(rejection.status, {}, json.dumps(provider.error(rejection)))

    def do_POST(self):
        provider = self.provider
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path in ("/api/generate", "/api/show"):
            return self.do_GET(body)
        try:
            turn = provider.accept(self.path, self.headers, body)
        except Rejected as rejection:
            provider.rejections.append(rejection.message)
            return self._whole(rejection.status, {}, json.dumps(provider.error(rejection)))
        if turn.before:
            turn.before()
        if turn.raw:
            return self._whole(*turn.raw)
        reply = provider.reply(turn, body)
        if not provider.streams(self.path, body):
            return self._whole(200, {}, json.dumps(reply))
        try:
            self._stream(turn, list(provider.events(reply, body)))
        except ConnectionError:
            provider.client_left.set()
        return None

    def _whole(self, status, headers, text):
        data = text.encode()
        self.send_response(status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(data),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, turn, events):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        broken = turn.cut or turn.stall or turn.pings
        events = events[: -self.provider.closing_events] if broken else events
        for event in [events[0], turn.fails] if turn.fails else events:
            name = (
                f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            )
            data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
            frame = f"{name}data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))
        for _ in range(1200 if turn.pings else 0):
            self.wfile.write(b"8\r\n: ping\n\n\r\n")
            time.sleep(0.05)
        if turn.stall:
            self.connection.settimeout(60)
            self.connection.recv(1)
            self.provider.client_left.set()
        if broken:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
