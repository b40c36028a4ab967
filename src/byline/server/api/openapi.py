"""The OpenAPI 3.1 description of the API, made from the route table and its types."""

import inspect
import json
import re
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args

import msgspec

from byline import __version__
from byline.server.api import idempotency
from byline.server.api.errors import STATUSES, ErrorReply
from byline.server.api.pages import PageQuery
from byline.server.api.routes import SUBJECTS, routes_of
from byline.server.api.table import ApiRoute

Json = dict[str, Any]

_PATH_PARAMETER = re.compile(r"\{(\w+)(?::([^/]+))?\}")
_INTRODUCTION = (
    "Runs Byline's sessions. Replies may gain fields, and streams may gain types of event, so pass "
    "over those that you do not know. The start of a session's id is enough, except to delete it."
)
_RETRY_KEY = {
    "name": idempotency.HEADER,
    "in": "header",
    "description": "For 24 hours, the same request with this key changes nothing more.",
    "schema": {"type": "string", "pattern": idempotency.KEY_PATTERN},
}


@cache
def as_text() -> str:
    return json.dumps(_document(), indent=1) + "\n"


def _document() -> Json:
    schemas = _Schemas(public := [it for it in routes_of(SUBJECTS) if not it.internal])
    paths: dict[str, Json] = {}
    for route in public:
        path = _PATH_PARAMETER.sub(r"{\1}", route.path)
        paths.setdefault(path, {})[route.method.lower()] = _operation(route, schemas)
    codes = ", ".join(f"`{code}` ({status})" for code, status in STATUSES.items())
    error = {
        "description": f"An error, whose `code` is one of: {codes}.",
        "headers": {"Retry-After": _header("Seconds to wait, if the cause will pass.")},
        "content": {"application/json": {"schema": schemas.of(ErrorReply)}},
    }
    token = {"type": "http", "scheme": "bearer", "description": "In $BYLINE_HOME/api-token."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Byline", "version": __version__, "description": _INTRODUCTION},
        "servers": [{"url": "/api"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": token},
            "parameters": {"IdempotencyKey": _RETRY_KEY},
            "responses": {"Error": error},
            "schemas": dict(sorted(schemas.components.items())),
        },
    }


class _Schemas:
    """The JSON Schemas of all the routes' bodies and replies, which share their components."""

    def __init__(self, routes: list[ApiRoute]) -> None:
        shapes = [ErrorReply, *(it for route in routes for it in (route.body, route.reply))]
        members = [it for shape in shapes if shape for it in _members(shape)]
        own, self.components = msgspec.json.schema_components(
            members, ref_template="#/components/schemas/{name}"
        )
        self._by_type = dict(zip(members, own, strict=True))

    def of(self, shape: Any) -> Json:
        choices = [self._by_type[it] for it in _members(shape)]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _members(shape: Any) -> tuple[Any, ...]:
    """msgspec describes a union of objects only if they are tagged."""
    members = get_args(shape) if isinstance(shape, UnionType) else (shape,)
    configs = (getattr(it, "__struct_config__", None) for it in members)
    return (shape,) if all(it and it.tag for it in configs) else members


def _operation(route: ApiRoute, schemas: _Schemas) -> Json:
    summary, _, description = (inspect.getdoc(route.function) or "").partition("\n\n")
    operation: Json = {
        "operationId": route.function.__name__,
        "tags": [route.function.__module__.rpartition(".")[2]],
        "summary": summary,
    }
    if description:
        operation["description"] = " ".join(description.split())
    if parameters := _parameters(route):
        operation["parameters"] = parameters
    if route.body:
        operation["requestBody"] = {
            "required": any(field.required for field in msgspec.structs.fields(route.body)),
            "content": {"application/json": {"schema": schemas.of(route.body)}},
        }
    return operation | {"responses": _responses(route, schemas)}


def _parameters(route: ApiRoute) -> list[Json]:
    parameters: list[Json] = []
    for name, pattern in _PATH_PARAMETER.findall(route.path):
        schema = {"type": "string"} | ({"pattern": f"^{pattern}$"} if pattern else {})
        parameters.append({"name": name, "in": "path", "required": True, "schema": schema})
    for field in msgspec.structs.fields(route.query) if route.query else ():
        described = msgspec.json.schema(field.type)
        # A query has no null: an optional parameter is left out.
        given = next(it for it in described.get("anyOf", [described]) if it != {"type": "null"})
        if field.default is not None:
            given["default"] = field.default
        description = given.pop("description")
        parameters.append(
            {"name": field.name, "in": "query", "description": description, "schema": given}
        )
    if route.method != "GET" and not route.holds_secret:
        parameters.append({"$ref": "#/components/parameters/IdempotencyKey"})
    return parameters


def _responses(route: ApiRoute, schemas: _Schemas) -> Json:
    if route.is_websocket:
        return {
            "101": {"description": "The connection is now a WebSocket."},
            "default": {"$ref": "#/components/responses/Error"},
        }
    headers = {}
    if route.query and issubclass(route.query, PageQuery):
        headers["Link"] = _header('The next page, as `rel="next"`. The last page has none.')
        headers["Next-Cursor"] = _header("The `cursor` of the next page.")
    if route.method != "GET" and not route.holds_secret:
        headers[idempotency.REPLAYED_HEADER] = _header("`true` if the key had been used.")
    success: Json = {"description": "Success."} | ({"headers": headers} if headers else {})
    if route.reply is bytes:
        success["content"] = {route.media_type: {}}
    elif route.reply is not NoneType:
        success["content"] = {route.media_type: {"schema": schemas.of(route.reply)}}
    responses: Json = {"204" if route.reply is NoneType else "200": success}
    if route.accepted:
        responses["202"] = success | {"description": route.accepted}
    return responses | {"default": {"$ref": "#/components/responses/Error"}}


def _header(description: str) -> Json:
    return {"description": description, "schema": {"type": "string"}}


if __name__ == "__main__":
    print(as_text(), end="")
