"""The ways in which other clients lay out mcp.json, brought to one form. No I/O."""

import re
import shlex
from contextlib import suppress
from typing import Any

from byline.core.errors import BylineError
from byline.core.system.files import decode_text

TABLES = ("context_servers", "mcp_servers", "servers", "mcpServers")  # The last wins a clash.
_SYNONYMS = {
    "environment": "env", "transportType": "type", "transport": "type", "uri": "url",
    "serverURL": "serverUrl", "disabledTools": "excludeTools", "disabled_tools": "excludeTools",
    "enabled_tools": "includeTools", "http_headers": "headers",
}  # fmt: skip
_SIGNS_OF_A_SERVER = {"command", "url", "httpUrl", "serverUrl"}


def read(data: bytes) -> tuple[dict[str, Any], dict[str, str]]:
    """The servers by name, and the defaults of VS Code's inputs by their ids."""
    whole = _json_with_comments(data)
    if not isinstance(whole, dict):
        raise _wrong_form()
    inner = whole["mcp"] if isinstance(whole.get("mcp"), dict) else {}
    # Under "mcp", opencode has its servers, and VS Code's settings have a whole mcp.json.
    tables = [_named(inner), *(it.get(key) for it in (inner, whole) for key in TABLES)]
    servers = {
        name: it for table in tables if isinstance(table, dict) for name, it in table.items()
    }
    has_table = "mcp" in whole or any(isinstance(whole.get(key), dict) for key in TABLES)
    if not has_table and whole and not (servers := _named(whole)):
        raise _wrong_form()
    inputs = whole.get("inputs") or inner.get("inputs")
    defaults = {
        it["id"]: it["default"]
        for it in (inputs if isinstance(inputs, list) else ())
        if isinstance(it, dict) and all(isinstance(it.get(key), str) for key in ("id", "default"))
    }
    return servers, defaults


def normalized(entry: dict[str, Any]) -> dict[str, Any]:
    """One server's entry, with the keys and types of Claude Desktop's."""
    fields = dict(entry)
    for key in ("transport", "command"):  # Continue nests the one, and Zed the other.
        if isinstance(fields.get(key), dict):
            nested = fields.pop(key)
            fields |= {"command" if name == "path" else name: it for name, it in nested.items()}
    fields = {key: value for key, value in fields.items() if value is not None}
    for other, own in _SYNONYMS.items():
        if other in fields:
            fields.setdefault(own, fields.pop(other))
    fields["oauth"] = _oauth(fields.get("oauth", fields.get("auth")))
    command = fields.get("command")
    if isinstance(command, str) and not fields.get("args") and re.match(r"[\w.-]+ ", command):
        with suppress(ValueError):  # A whole command line. A path, too, may have a space in it.
            command = shlex.split(command)
    if command and isinstance(command, list) and isinstance(args := fields.get("args", []), list):
        fields |= {"command": command[0], "args": [*command[1:], *args]}
    return fields


def _oauth(given: object) -> dict[str, Any]:
    """Cursor writes CLIENT_ID, opencode has `scope` as one string, and `false` is no table."""
    table = given if isinstance(given, dict) else {}
    fields = {key.replace("_", "").lower(): it for key, it in table.items() if it is not None}
    scopes = fields.get("scopes", fields.get("scope", []))
    return fields | {"scopes": scopes.split() if isinstance(scopes, str) else scopes}


def _named(table: dict[str, Any]) -> dict[str, Any]:
    return {
        name: entry
        for name, entry in table.items()
        if isinstance(entry, dict) and not _SIGNS_OF_A_SERVER.isdisjoint(entry)
    }


def _wrong_form() -> BylineError:
    return BylineError('must have the form {"mcpServers": {"NAME": {...}}}')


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
