"""What a call returns, as text and images."""

from base64 import b64decode
from contextlib import suppress

from msgspec import Struct

from byline.agent.context import documents
from byline.core.errors import BylineError
from byline.llm.providers.wire import Json, dumps, obj, object_in, objects, text


class ConnectorResult(Struct, frozen=True):
    """The text and images that a connector's tool returned."""

    text: str
    is_error: bool
    images: list[bytes]


def read(reply: Json) -> ConnectorResult:
    parts = [_part(block) for block in objects(reply.get("content"))]
    texts = [part for part in parts if isinstance(part, str)]
    structured = reply.get("structuredContent")
    # Most servers repeat it as text, and the Python SDK wraps a plain value as {"result": ...}.
    is_repeated = structured in map(object_in, texts) or (
        texts and [*obj(structured)] == ["result"]
    )
    if structured is not None and not is_repeated:
        texts.append(dumps(structured))
    images = [part for part in parts if isinstance(part, bytes)]
    return ConnectorResult("\n".join(texts), bool(reply.get("isError")), images)


def read_resource(reply: Json) -> ConnectorResult:
    return read({"content": reply.get("contents")})


def read_resource_list(reply: Json) -> ConnectorResult:
    lines = [_listed(it, "uri") for it in objects(reply.get("resources"))]
    if templates := objects(reply.get("resourceTemplates")):
        lines += ["Templates, whose {parts} you fill in:"]
        lines += [_listed(it, "uriTemplate") for it in templates]
    if cursor := reply.get("nextCursor"):
        lines.append(f"There are more, with the cursor {dumps(cursor)}.")
    return ConnectorResult("\n".join(lines) or "It lists no resources.", False, [])


def _listed(resource: Json, key: str) -> str:
    about = (text(resource.get(it)) for it in (key, "name", "mimeType", "description"))
    return " | ".join(" ".join(it.split()) for it in about if it)


def _part(block: Json) -> str | bytes:
    if block.get("type") == "resource_link":
        about = " ".join(filter(None, (text(block.get("name")), text(block.get("description")))))
        return f"[Link to {block.get('uri')}: {about}]"
    block = obj(block.get("resource")) or block
    heading = f"[{block['uri']}]\n" if "uri" in block else ""
    if "text" in block:
        return heading + text(block["text"])
    kind = text(block.get("mimeType"))
    with suppress(ValueError):
        data = b64decode(text(block.get("data") or block.get("blob")))
        if kind.startswith("image/"):
            return data
        if document := documents.kind_of(text(block.get("uri")), data):
            return heading + _text_of(document, data)
        if heading and b"\0" not in data:
            return heading + data.decode()
    return f"{heading}[Content of type {kind or 'unknown'}, which cannot be shown.]"


def _text_of(kind: documents.Kind, data: bytes) -> str:
    try:
        return documents.extract(kind, data).text
    except BylineError as error:  # The call has had its effect, and its other parts are good.
        return f"[A document that cannot be read. {error}]"
