"""Reading mcp.json, in the variants that other MCP clients write."""

import json
import re
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from byline.agent.mcp import dialects
from byline.agent.mcp.secrets import secrets_in, secrets_within, suggests_secret
from byline.core.errors import BylineError

Transport = Literal["stdio", "http", "sse"]

_TYPES: dict[str, Transport] = {
    "stdio": "stdio", "sse": "sse", "http": "http", "streamablehttp": "http",
    "local": "stdio",
}  # fmt: skip
_VARIABLE = re.compile(r"(?:\$\{(?:env:)?|\{env:)([\w:./-]+?)(?::-([^}]*))?\}")
_BARE_VARIABLE = re.compile(r"(?<!\S)\$([A-Z_][A-Z0-9_]*)$")  # Gemini CLI's way.
_FILE_REFERENCE = re.compile(r"\{file:[^}]+\}")
_MOST_SECONDS = 3600  # Clients differ on the unit of `timeout`. More than this is milliseconds.


@dataclass(frozen=True, repr=False)
class OAuthOptions:
    """How to sign in to a server. Most need none of this."""

    client_id: str = ""
    secret: str = ""
    metadata_url: str = ""
    issuer: str = ""
    redirect_uri: str = ""
    scopes: tuple[str, ...] = ()

    @property
    def has_fixed_redirect(self) -> bool:
        return bool(self.client_id or self.metadata_url)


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
    included: tuple[str, ...] | None = None  # Its tools that may be used. None is all of them.
    excluded: tuple[str, ...] = ()
    oauth: OAuthOptions = OAuthOptions()
    login: str = ""  # It changes at a sign-in, and so ends older connections and listings.

    def offers(self, tool: str) -> bool:
        return tool not in self.excluded and (self.included is None or tool in self.included)

    @property
    def local(self) -> bool:
        return self.transport == "stdio"


class _RawOAuth(Struct, rename=lambda name: name.replace("_", "")):
    client_id: str = ""
    client_secret: str = ""
    client_metadata_url: str = ""
    issuer: str = ""
    redirect_uri: str = ""
    callback_port: Annotated[int, Meta(ge=0, lt=2**16)] = 0
    scopes: tuple[str, ...] = ()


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
    env_file: str = ""
    include_tools: tuple[str, ...] | None = None
    exclude_tools: tuple[str, ...] = ()
    oauth: dict[str, Any] = {}


class _Switch(Struct):
    enabled: bool = True
    disabled: bool = False


@dataclass(frozen=True, repr=False)
class _Variables:
    """What a `${...}` may stand for."""

    environ: Mapping[str, str]
    key_variables: Set[str]
    input_defaults: Mapping[str, str]
    workspace: Path | None

    def of_editor(self, name: str) -> str | None:
        known = {"userHome": str(Path.home()), "pathSeparator": "/", "/": "/"}
        if self.workspace:
            known["workspaceFolder"] = known["workspaceRoot"] = str(self.workspace)
            known["workspaceFolderBasename"] = self.workspace.name
        return known.get(name)

    def of_input(self, name: str) -> str:
        """VS Code asks for it, but a daemon has nobody to ask."""
        variable = "MCP_INPUT_" + re.sub(r"\W", "_", name).upper()
        if (value := self.of_environment(variable, self.input_defaults.get(name))) is None:
            raise BylineError(f"input:{name} is not set. Put it in the variable {variable}")
        return value

    def of_environment(self, name: str, default: str | None) -> str | None:
        if name in self.key_variables:
            raise BylineError(f"{name} holds a provider's key, which only the proxy may read")
        return self.environ.get(name) if default is None else self.environ.get(name) or default


def parse(
    data: bytes, environ: Mapping[str, str], key_variables: Set[str], workspace: Path | None = None
) -> tuple[dict[str, ServerConfig], list[str]]:
    """The servers that are switched on, and what is wrong with the others."""
    try:
        listed, input_defaults = dialects.read(data)
    except BylineError as error:
        return {}, [f"No connector is used, because mcp.json {error}."]
    entries, problems = {}, []
    variables = _Variables(environ, key_variables, input_defaults, workspace)
    for name, given in listed.items():
        try:
            fields = dialects.normalized(msgspec.convert(given, dict[str, Any]))
            switch = msgspec.convert(fields, _Switch, strict=False)
            if switch.enabled and not switch.disabled:
                raw = msgspec.convert(fields, _RawEntry, strict=False)
                entries[name] = _entry(name, raw, variables)
        except (BylineError, msgspec.ValidationError) as error:  # Neither quotes a value.
            problems.append(f"Connector {name} in mcp.json is left out: {error}.")
    return entries, problems


def _entry(name: str, raw: _RawEntry, variables: _Variables) -> ServerConfig:
    _refuse_unsupported(raw)
    secrets: list[str] = []
    environ = variables.environ

    def value_of(match: re.Match[str]) -> str:
        variable, default = match.groups()
        if (value := variables.of_editor(variable)) is not None:
            return value
        if variable.startswith("input:"):
            value = variables.of_input(variable.removeprefix("input:"))
        elif (value := variables.of_environment(variable, default)) is None:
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
    try:
        oauth = _oauth(msgspec.convert(raw.oauth, _RawOAuth, strict=False), expanded)
    except (BylineError, msgspec.ValidationError) as error:
        if transport != "stdio" and "authorization" not in map(str.lower, headers):
            raise BylineError(f"under oauth, {error}") from None
        oauth = OAuthOptions()  # It needs no login, so another program's options do no harm.
    secrets.extend(secrets_in("secret", oauth.secret))
    seconds = raw.timeout
    if seconds and seconds > _MOST_SECONDS:
        seconds /= 1000
    tools = raw.include_tools, raw.exclude_tools
    return ServerConfig(
        name, transport, command, env, cwd, url, headers, seconds, tuple(secrets), *tools, oauth
    )


def _oauth(raw: _RawOAuth, expanded: Callable[[str], str]) -> OAuthOptions:
    by_port = f"http://localhost:{raw.callback_port}/callback" if raw.callback_port else ""
    given = raw.client_id, raw.client_secret, raw.client_metadata_url, raw.issuer
    client_id, secret, metadata_url, issuer = map(expanded, given)
    redirect_uri = expanded(raw.redirect_uri) or by_port
    if not all(map(_is_web_address, filter(None, (metadata_url, issuer, redirect_uri)))):
        raise BylineError("each address must begin with http:// or https://")
    return OAuthOptions(client_id, secret, metadata_url, issuer, redirect_uri, raw.scopes)


def _is_web_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return bool(re.match(r"(?i)https?://\S+$", url) and parts.hostname and parts.port != 0)
    return False


def _refuse_unsupported(raw: _RawEntry) -> None:
    """Passed over in silence, these would start a server without its secrets."""
    values = map(_as_text, (raw.url, *raw.args, *raw.env.values(), *raw.headers.values()))
    if raw.env_file or any(map(_FILE_REFERENCE.search, values)):
        raise BylineError("envFile and {file:...} are not read. Use env, with ${VARIABLE}")
    if "${workspace" in raw.command:
        raise BylineError("its command is in the workspace, where the agent could replace it")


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
    named = re.sub(r"[-_\s]", "", raw.type.lower())
    transport = _TYPES.get(implied if named in ("", "remote") else named)
    if transport is None:
        raise BylineError("its type must be stdio, http or sse")
    if transport == "stdio" and not raw.command:
        raise BylineError("it needs a command" if raw.type else "it needs a command or a url")
    if transport != "stdio" and not re.match(r"(?i)https?://\S+$", url):
        raise BylineError("its url must begin with http:// or https://, and hold no space")
    if transport != "stdio" and not _is_web_address(url):
        raise BylineError("its url has no valid host and port")
    return transport
