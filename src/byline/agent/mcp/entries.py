"""Reading mcp.json, in the variants that other MCP clients write."""

import json
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from byline.agent.mcp.secrets import secrets_in, secrets_within, suggests_secret
from byline.core.errors import BylineError
from byline.core.system.files import decode_text

Transport = Literal["stdio", "http", "sse"]

_TYPES: dict[str, Transport] = {
    "stdio": "stdio", "sse": "sse", "http": "http", "streamablehttp": "http",
}  # fmt: skip
_VARIABLE = re.compile(r"\$\{(?:env:)?([\w:.-]+?)(?::-([^}]*))?\}")
_BARE_VARIABLE = re.compile(r"(?<!\S)\$([A-Z_][A-Z0-9_]*)$")  # Gemini CLI's way.
_MOST_SECONDS = 3600  # Clients differ on the unit of `timeout`. More than this is milliseconds.


@dataclass(frozen=True, repr=False)
class ServerConfig:
    """One server, with its variables expanded."""

    name: str
    transport: Transport
    command: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    seconds: float | None = None
    secrets: tuple[str, ...] = ()

    @property
    def local(self) -> bool:
        return self.transport == "stdio"


class _RawEntry(Struct, rename="camel"):
    type: str = ""
    command: str = ""
    args: list[str | int | float] = []
    env: dict[str, str | int | float | bool | None] = {}
    cwd: str = ""
    url: str = ""
    http_url: str = ""
    server_url: str = ""
    headers: dict[str, str | int | float | bool | None] = {}
    timeout: Annotated[float, Meta(gt=0)] | None = None


def parse(
    data: bytes, environ: Mapping[str, str], key_variables: Set[str]
) -> tuple[dict[str, ServerConfig], list[str]]:
    """The servers that are switched on, and what is wrong with the others."""
    try:
        listed = _servers(data)
    except BylineError as error:
        return {}, [f"No connector is used, because mcp.json {error}."]
    entries, problems = {}, []
    for name, given in listed.items():
        try:
            fields = msgspec.convert(given, dict[str, Any])
            if not msgspec.convert(fields.get("disabled") or False, bool, strict=False):
                raw = {key: value for key, value in fields.items() if value is not None}
                entries[name] = _entry(
                    name, msgspec.convert(raw, _RawEntry, strict=False), environ, key_variables
                )
        except (BylineError, msgspec.ValidationError) as error:  # Neither quotes a value.
            problems.append(f"Connector {name} in mcp.json is left out: {error}.")
    return entries, problems


def _json_with_comments(data: bytes) -> Any:
    import rapidjson

    mode = rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS
    try:
        source = b"\n".join(decode_text(data).encode().splitlines())
        return rapidjson.loads(source, parse_mode=mode)
    except rapidjson.JSONDecodeError as error:
        offset, reason = re.findall(r"offset (\d+): (.*?)\.?$", str(error))[0]
        if reason == "The document is empty":
            return {}
        line = source.count(b"\n", 0, int(offset)) + 1
        raise BylineError(f"is not JSON at line {line}: {reason}") from None
    except RecursionError:
        raise BylineError("is nested too deeply") from None
    except ValueError:
        raise BylineError("is not JSON in UTF-8") from None


def _servers(data: bytes) -> dict[str, Any]:
    whole = _json_with_comments(data)
    match whole:
        case {"mcpServers": dict(servers), "servers": dict(more)}:
            return more | servers
        case {"mcpServers": dict(servers)} | {"servers": dict(servers)}:
            return servers
    if whole != {}:
        raise BylineError('must have the form {"mcpServers": {"NAME": {...}}}')
    return {}


def _entry(
    name: str, raw: _RawEntry, environ: Mapping[str, str], key_variables: Set[str]
) -> ServerConfig:
    secrets: list[str] = []

    def value_of(match: re.Match[str]) -> str:
        variable, default = match.groups()
        if variable in key_variables:
            raise BylineError(f"{variable} holds a provider's key, which only the proxy may read")
        value = environ.get(variable) if default is None else environ.get(variable) or default
        if value is None:
            raise BylineError(f"the variable {variable} is not set")
        secrets.extend(secrets_in(variable, value))
        return value

    def expanded(text: str) -> str:
        return _VARIABLE.sub(value_of, text)

    def table(given: Mapping[str, object]) -> dict[str, str]:
        return {
            key: expanded(_BARE_VARIABLE.sub(r"${\1}", _as_text(value)))
            for key, value in given.items()
            if value is not None
        }

    def argument(text: str) -> str:
        # Servers such as mcp-remote fill in their own `env`, to keep it off the command line.
        return _VARIABLE.sub(lambda m: m[0] if m[1] in env.keys() - environ else value_of(m), text)

    env = table(raw.env)
    headers = {key: value.strip() for key, value in table(raw.headers).items()}
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise BylineError("a header must be one line of plain ASCII")
    url = expanded(raw.http_url or raw.url or raw.server_url).strip()
    command = (expanded(raw.command), *(argument(_as_text(word)) for word in raw.args))
    transport, cwd = _transport(raw, url), expanded(raw.cwd)
    for key, value in (*env.items(), *headers.items(), ("url", url), *_secret_options(command)):
        secrets.extend(secrets_in(key, value))
    secrets.extend(secret for word in command for secret in secrets_within(word))
    seconds = raw.timeout
    if seconds and seconds > _MOST_SECONDS:
        seconds /= 1000
    return ServerConfig(name, transport, command, env, cwd, url, headers, seconds, tuple(secrets))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _secret_options(command: tuple[str, ...]) -> list[tuple[str, str]]:
    """Such as `--api-key VALUE` and `--token=VALUE`."""
    words = [part for word in command for part in re.split(r"(?<=\w)=(?=.)", word, maxsplit=1)]
    return [
        (option, value)
        for option, value in pairwise(words)
        if option.startswith("-") and not value.startswith("-") and suggests_secret(option)
    ]


def _transport(raw: _RawEntry, url: str) -> Transport:
    if raw.command or not url:
        implied = "stdio"
    elif not raw.http_url and url.partition("?")[0].rstrip("/").endswith("/sse"):
        implied = "sse"
    else:
        implied = "http"
    transport = _TYPES.get(re.sub(r"[-_\s]", "", raw.type.lower()) or implied)
    if transport is None:
        raise BylineError("its type must be stdio, http or sse")
    if transport == "stdio" and not raw.command:
        raise BylineError("it needs a command" if raw.type else "it needs a command or a url")
    if transport != "stdio" and not re.match(r"(?i)https?://\S+$", url):
        raise BylineError("its url must begin with http:// or https://, and hold no space")
    return transport
