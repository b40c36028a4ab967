"""A server's tools as a model is offered them, and the check of what it writes for them."""

from collections.abc import Iterator
from typing import Any, Self

from msgspec import Struct

from byline.agent.mcp.entries import ServerConfig
from byline.core.conversation import Tool
from byline.core.errors import BylineError
from byline.llm.providers.wire import Json, object_in
from byline.llm.routing.tools import sent_name

# Approvals, `[connectors] allow` and `includeTools` treat these as a server's tools.
LIST_RESOURCES, READ_RESOURCE = "resources/list", "resources/read"
_ABOUT = {LIST_RESOURCES: "List its resources.", READ_RESOURCE: "Read one of its resources."}


class ConnectorTool(Struct, frozen=True):
    """One tool of an MCP server, and the name under which a model is offered it."""

    server: str
    name: str  # As the server knows it.
    local: bool
    offered: Tool  # With the server's own schema. The proxy adapts that for each model.
    is_read_only: bool = False  # By its server's word, which Byline cannot check.
    method: str = "tools/call"

    @property
    def is_for_resources(self) -> bool:
        return self.method != "tools/call"

    @classmethod
    def of(cls, entry: ServerConfig, listed: Tool, is_read_only: bool = False) -> Self:
        # Tool "c" of "a__b" must not be taken for tool "b__c" of "a". A space forces a digest.
        is_ambiguous = "__" in f"{entry.name}_" or not entry.name
        name = sent_name(
            listed.name, f"{entry.name} {len(entry.name)}" if is_ambiguous else entry.name
        )
        offered = Tool(name, listed.description, listed.parameters)
        return cls(entry.name, listed.name, entry.local, offered, is_read_only)


def resource_tool(entry: ServerConfig, name: str) -> ConnectorTool:
    return ConnectorTool(entry.name, name, entry.local, Tool(name, _ABOUT[name], {}), True, name)


def check(tool: ConnectorTool, arguments: str) -> Json:
    given = object_in(arguments.strip() or "{}")
    if given is None:
        raise BylineError("Invalid arguments: give a JSON object.")
    if problem := _schema_error(tool.offered.parameters, given):
        raise BylineError(f"Invalid arguments: {problem}.")
    return given


def _schema_error(schema: Json, given: Json) -> str | None:
    import jsonschema
    import regex
    from referencing import Registry

    def pattern(_: Any, wanted: str, value: Any, __: Any) -> Iterator[Any]:
        # Python's own engine lacks \p{...}, and cannot be stopped when it backtracks for ever.
        if isinstance(value, str) and not regex.search(wanted, value, timeout=0.2):
            yield jsonschema.ValidationError(f"the text does not match {wanted!r}")

    try:
        draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        validator = jsonschema.validators.create(
            draft.META_SCHEMA, {**draft.VALIDATORS, "pattern": pattern}
        )
        # An empty registry keeps a $ref from being fetched.
        error = next(validator(schema, registry=Registry()).iter_errors(given), None)
    except Exception:  # A broken schema can raise anything. The server will judge for itself.
        return None
    return f"{error.message[-300:]}, at {error.json_path}" if error else None
