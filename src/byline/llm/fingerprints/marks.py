"""What one response shows of its origin, gathered from any dialect. It holds none of its text."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from byline.llm.providers.wire import NATIVE_ENDINGS, Json, count, obj, objects

# Only these are looked into, since a tool's input or result can quote anything.
_HOLDERS = frozenset((
    "choices", "message", "delta", "tool_calls", "reasoning_details", "extra_content", "google",
    "thinking_blocks", "content", "content_block", "output", "item", "candidates", "parts",
    "start", "reasoningContent", "reasoningText", "metadata", "anthropic", "openai", "bedrock",
))  # fmt: skip
_CALL_HOLDERS = frozenset(("functionCall", "toolUse"))
_CALL_TYPES = frozenset(
    ("tool_use", "server_tool_use", "mcp_tool_use", "toolCall", "tool_call", "function")
)
_ITEM_TYPES = frozenset(("reasoning", "message", "function_call"))
_THINKING_TYPES = frozenset(("reasoning", "reasoning.text", "reasoning_text"))
_SIGNATURES = frozenset(("signature", "thinkingSignature", "thoughtSignature", "thought_signature"))
_SEALED = frozenset(("encrypted_content", "reasoningEncryptedContent", "redactedContent"))
_SEALED_TYPES = frozenset(("redacted_thinking", "reasoning.encrypted"))
_THINKING = frozenset(("thinking", "reasoning_content", "reasoning"))
_CALL_IDS = frozenset(("call_id", "callID"))
_NESTED_FIELDS = ("usage", "usageMetadata", "metrics", "billing")
_CACHE_COUNTS = "usage.cacheReadInputTokens=0"
_PLAIN = frozenset(("type", "text", "role", "index"))
_EMPTY: tuple[object, ...] = (None, "", [])
_DEEPEST = 12


class Marks(Struct):
    """The ids, signatures and field names that show where a response came from."""

    ids: list[str] = field(default_factory=list)  # Of the response, its items and its request.
    call_ids: list[str] = field(default_factory=list)
    signatures: list[Any] = field(default_factory=list)
    fields: tuple[str, ...] = ()
    headers: Iterable[str] = ()
    url: str = ""
    created: float = 0  # The body's own time.
    reported: str = ""  # The body's own word for its model.
    thinks: bool = False  # It has reasoning that can be read.
    summarises: bool = False  # That is known to be a summary.
    sealed: bool = False  # It has reasoning that is said to be encrypted.

    def take_body(self, body: Json) -> None:
        """A whole reply, or one event of a stream."""
        kind = body.get("type")
        if kind == "message_start":
            body = obj(body.get("message"))
        elif isinstance(body.get("response"), dict):
            body = body["response"]
            if kind == "response.completed" and body.get("output") == [] and len(set(self.ids)) > 1:
                self.fields += ("output_left_empty",)
        if isinstance(own := body.get("id") or body.get("responseId"), str):
            self.ids.append(own)
        self.created = self.created or count(body.get("created"))
        if (model := body.get("model") or body.get("modelVersion")) and isinstance(model, str):
            self.reported = model
        self.fields = tuple(dict.fromkeys([*self.fields, *_field_names(body)]))
        for key in _HOLDERS.intersection(body) - {"metadata"}:  # There, it is the caller's own.
            self.take_parts(body[key], key)

    def take_request(self, request: Json) -> None:
        """What was asked for, after the reply. One without its messages shows nothing."""
        if _CACHE_COUNTS in self.fields and request.get("messages") and not _asks_to_cache(request):
            self.fields += (f"{_CACHE_COUNTS} without cachePoint",)

    def take_parts(self, parts: Any, under: str = "", depth: int = 0) -> None:
        """Blocks, items or parts, as any provider or agent writes them."""
        if depth < _DEEPEST:
            for part in parts if type(parts) is list else (parts,):
                if type(part) is dict:
                    self._take_part(part, under, depth)

    def _take_part(self, part: Json, under: str, depth: int) -> None:
        kind = part.get("type")
        if type(kind) is not str:
            kind = ""
        elif kind.endswith(("_result", "_output")) or (kind == "text" and len(part) == 2):
            return
        for key, value in part.items():
            if not value:
                continue
            if key in _PLAIN:
                if key == "text":
                    self.summarises |= part.get("thought") is True
                    self.thinks |= kind in _THINKING_TYPES or under.startswith("reasoning")
            elif key in _HOLDERS:
                self.take_parts(value, key, depth + 1)
            elif key == "id":
                if kind in _CALL_TYPES or under == "tool_calls":
                    self.take_call_id(value)
                elif kind in _ITEM_TYPES and type(value) is str:
                    self.ids.append(value)
            elif key in _SIGNATURES or key == "format":
                self.signatures.append(value)
            elif key in _SEALED or (key == "data" and kind in _SEALED_TYPES):
                self.signatures.append(value)
                self.sealed = True
            elif key in NATIVE_ENDINGS:
                if under == "choices" and type(value) in (str, int):
                    self.fields += (f"{key}={str(value)[:60]}",)
            elif key in _THINKING:
                self.thinks = True
            elif key == "summary":
                self.summarises |= kind.startswith("reasoning")
            elif key in _CALL_IDS:
                self.take_call_id(value)
            elif key in _CALL_HOLDERS:
                self.take_call_id(obj(value).get("id") or obj(value).get("toolUseId"))
            elif key == "itemId" and type(value) is str:
                self.ids.append(value)
            elif key == "provider_metadata":
                self._take_suppliers(obj(value).values())

    def _take_suppliers(self, suppliers: Iterable[Any]) -> None:
        """Vercel's gateway passes on its supplier's usage and id. Its labels for them are left."""
        for supplied in map(obj, suppliers):
            self.fields += tuple(f"provider_metadata.{it}" for it in _field_names(supplied))
            if type(own := supplied.get("responseId")) is str:
                self.ids.append(own)

    def take_usage(self, holder: Json) -> None:
        self.created = self.created or count(holder.get("created"))
        if not holder.keys().isdisjoint(_NESTED_FIELDS):
            self.fields += tuple(name for name in _field_names(holder) if "." in name)

    def absorb(self, other: "Marks") -> None:
        self.ids += other.ids
        self.call_ids += other.call_ids
        self.signatures += other.signatures
        self.fields += other.fields
        self.thinks |= other.thinks
        self.summarises |= other.summarises
        self.sealed |= other.sealed

    def take_call_id(self, written: Any) -> None:
        if type(written) is str:
            call_id, _, item_id = written.partition("|")  # pi joins the two.
            self.call_ids.append(call_id)
            if item_id:
                self.ids.append(item_id)


def _field_names(body: Json) -> list[str]:
    names = [key for key, value in body.items() if value is not None]
    for holder in _NESTED_FIELDS:
        if type(inner := body.get(holder)) is dict:
            names += [f"{holder}.{key}" for key, value in inner.items() if value not in _EMPTY]
    if type(mark := body.get("system_fingerprint")) is str:
        names.append(f"system_fingerprint={mark[:60]}")
    if "usage.cacheReadInputTokens" in names and body["usage"]["cacheReadInputTokens"] == 0:
        names.append(_CACHE_COUNTS)
    return names


def _asks_to_cache(request: Json) -> bool:
    lists = [message.get("content") for message in objects(request.get("messages"))]
    lists += request.get("system"), obj(request.get("toolConfig")).get("tools")
    return any("cachePoint" in block for blocks in lists for block in objects(blocks))
