"""Finding an Ollama or an LM Studio that is already running on this machine."""

import ipaddress
import json
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

_SECONDS = 2
_MOST_BYTES = 4_000_000
_MOST_MODELS = 12


@dataclass(frozen=True)
class LocalServer:
    """A server, the lane that would reach it, and its models that can chat."""

    title: str
    lane: str
    kind: str
    url: str
    models: list[str]


@dataclass(frozen=True)
class Addresses:
    """Where to look, as HOST:PORT. None means nowhere."""

    ollama: str | None
    lm_studio: str | None


def usual_addresses(environment: Mapping[str, str]) -> Addresses:
    return Addresses(
        _on_loopback(environment.get("OLLAMA_HOST", ""), 11434),
        _on_loopback(environment.get("BYLINE_LM_STUDIO_HOST", ""), 1234),
    )


def find_servers(addresses: Addresses) -> list[LocalServer]:
    found = []
    if address := addresses.ollama:
        models = list(_ollama_models(address))
        found.append(LocalServer("Ollama", "ollama", "ollama", f"http://{address}", models))
    if address := addresses.lm_studio:
        models = _lm_studio_models(address)
        found.append(LocalServer("LM Studio", "lmstudio", "chat", f"http://{address}/v1", models))
    return [server for server in found if server.models]


def _on_loopback(setting: str, usual_port: int) -> str | None:
    """A server on another machine is not asked: Byline cannot tell that it is the user's own."""
    setting = setting.strip().strip("\"'")
    with suppress(ValueError):
        url = urlsplit(setting if "://" in setting else f"http://{setting}")
        host = ipaddress.ip_address(
            "127.0.0.1" if url.hostname in (None, "localhost") else url.hostname
        )
        if host.is_unspecified:  # It listens on every address.
            host = ipaddress.ip_address("127.0.0.1" if host.version == 4 else "::1")
        if host.is_loopback and url.scheme == "http":
            port = url.port or (80 if "://" in setting else usual_port)
            return f"{host}:{port}" if host.version == 4 else f"[{host}]:{port}"
    return None


def _ollama_models(address: str) -> Iterator[str]:
    for model in _rows(_get(address, "/api/tags"), "models", "name")[:_MOST_MODELS]:
        # Ollama lists its cloud models too, and passes their calls on to its makers.
        if model.get("remote_host") or model["name"].endswith((":cloud", "-cloud")):
            continue
        can = _get(address, "/api/show", {"model": model["name"]}).get("capabilities")
        # The agent needs tools. Older versions do not say what a model can do.
        if "tools" in can if isinstance(can, list) else "embed" not in model["name"]:
            yield model["name"]


def _lm_studio_models(address: str) -> list[str]:
    models = _rows(_get(address, "/api/v0/models"), "data", "id")
    models.sort(key=lambda model: model.get("state") != "loaded")
    return [model["id"] for model in models if model.get("type") in ("llm", "vlm")][:_MOST_MODELS]


def _rows(reply: dict[str, Any], field: str, name: str) -> list[dict[str, Any]]:
    rows = reply[field] if isinstance(reply.get(field), list) else []
    return [row for row in rows if isinstance(row, dict) and isinstance(row.get(name), str)]


def _get(address: str, path: str, body: object = None) -> dict[str, Any]:
    """Empty unless the reply is a JSON object. It uses no proxy and follows no redirect."""
    method, data = ("POST", json.dumps(body)) if body else ("GET", None)
    connection = HTTPConnection(address, timeout=_SECONDS)
    with suppress(OSError, HTTPException, ValueError), closing(connection):
        connection.request(method, path, data, {"content-type": "application/json"})
        response = connection.getresponse()
        reply = json.loads(response.read(_MOST_BYTES))
        if response.status == 200 and isinstance(reply, dict):
            return reply
    return {}
