"""Tools as a target takes them: plain functions, under names that every host allows."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from byline.core.conversation import Message, Request, Tool, ToolCall
from byline.llm.providers import Target
from byline.llm.providers.wire import Json, object_in
from byline.llm.routing import schemas

MERGED = "merged the alternatives at the root of a tool's schema"
_PORTABLE = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


def sent_name(name: str, namespace: str | None = None) -> str:
    whole = f"{namespace}__{name}" if namespace else name
    if _PORTABLE.fullmatch(whole):
        return whole
    # The end of a long name says the most, and the digest keeps two such names apart.
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", whole)[-53:]
    return f"t_{readable}_{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


def by_sent_name(request: Request) -> dict[str, Tool]:
    return {sent_name(tool.name, tool.namespace): tool for tool in request.tools}


def fit_tools(request: Request, target: Target, changes: Counter[str]) -> Request:
    tools = by_sent_name(request)
    choice = request.tool_choice
    if choice.name:
        named = (sent for sent, tool in tools.items() if tool.name == choice.name)
        choice = replace(choice, name=next(named, choice.name))
    fitted = tuple(_tool(name, tool, target, changes) for name, tool in tools.items())
    return replace(request, tools=fitted, tool_choice=choice)


def schema_mismatches(request: Request, reply: Message) -> Iterator[str]:
    """A lane that was shown a merged schema may write what the client's own does not allow."""
    tools = by_sent_name(request) if reply.calls else {}
    for call in reply.calls:
        schema = tools[call.name].parameters if call.name in tools else {}
        if schemas.has_root_union(schema) and not schemas.allows(
            schema, object_in(call.arguments) or {}
        ):
            yield f"the input for {call.name} fits none of the alternatives in its schema"


def count_invalid(request: Request, reply: Message) -> int:
    """Calls of a tool that was not offered, or with arguments that its schema does not allow."""
    tools = {tool.name: tool for tool in request.tools} | by_sent_name(request)

    def is_valid(call: ToolCall) -> bool:
        tool, arguments = tools.get(call.name), object_in(call.arguments)
        if tool is None or arguments is None:
            return False
        return tool.form != "function" or schemas.allows(tool.parameters, arguments)

    return sum(not is_valid(call) for call in reply.calls)


def fit_parameters(schema: Json, target: Target, changes: Counter[str]) -> Json:
    if schemas.has_root_union(schema):
        changes[MERGED] += 1
        schema = schemas.one_object(schema)
    if target.kind.typed_branches and (typed := schemas.with_typed_branches(schema)) != schema:
        changes["moved a type into the branches of a tool's schema"] += 1
        schema = typed
    return schema


def _tool(name: str, tool: Tool, target: Target, changes: Counter[str]) -> Tool:
    if name != tool.name:
        changes["renamed a tool, and named it back in the reply"] += 1
    if tool.form == "text":
        changes["offered a free-text tool as a function, whose grammar is not enforced"] += 1
    schema = fit_parameters(tool.parameters, target, changes)
    schema = schema if "type" in schema else {"type": "object", "properties": {}, **schema}
    strict = tool.strict and _can_enforce(schema, target)
    if strict != tool.strict:
        changes["offered a strict tool as an ordinary one"] += 1
    return Tool(name, tool.description, schema, strict)


def _can_enforce(schema: Json, target: Target) -> bool:
    if target.kind.dialect == "messages":
        return schemas.for_claude(schema) == schema
    return target.kind.dialect != "gemini" and schemas.is_closed(schema)
