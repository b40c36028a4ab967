"""The MCP transport, over streamable HTTP.

It does without the SDK's client, which hides whether a request that failed had left.
"""

import asyncio
import itertools

import httpx2

from byline import __version__
from byline.agent.shopping.ucp import outcomes
from byline.agent.shopping.ucp.errors import NotSent, ReplyLost
from byline.agent.shopping.ucp.fields import Json, part, parts, text
from byline.agent.shopping.ucp.http import Reply
from byline.agent.shopping.ucp.protocol import FIRST
from byline.agent.shopping.ucp.sender import Call, Sender
from byline.core.text import is_header_safe
from byline.llm.providers.sse import SseReader

_MCP_VERSION = "2025-11-25"
_ACCEPT = {"Accept": "application/json, text/event-stream"}


class Mcp:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._ids = itertools.count(1)
        self._session: dict[str, str] | None = None  # Its headers.
        self._starting = asyncio.Lock()

    async def call(self, call: Call) -> Json:
        store, profile = self._sender.merchant.origin, self._sender.profile
        is_plain = self._sender.merchant.version == FIRST  # Its operations are JSON-RPC methods.
        if is_plain:
            reply, answer = await self._ask(
                call.operation, _parameters(call, profile), call.key, {}
            )
        else:
            tool = {"name": call.operation, "arguments": _arguments(call, profile)}
            reply, answer = await self._ask("tools/call", tool, call.key, await self._start())
        if reply.status == 404:  # The session has ended.
            self._session = None
        if error := part(answer, "error"):
            raise outcomes.rpc_failure(store, reply.status, error, call.is_payment)
        result = part(answer, "result")
        body = result if is_plain else self._content(result)
        if result.get("isError") and not part(body, "ucp"):
            said = self._sender.clean({"message": _text(result), "data": body})
            raise outcomes.rpc_failure(store, reply.status, said, call.is_payment)
        if reply.status >= 300:
            body = body or answer
        elif "ucp" not in body:  # Some servers put the result under its name.
            body = part(body, call.operation.partition("_")[2]) or body
        return outcomes.rest_result(store, reply.status, body, call.is_payment)

    def _content(self, result: Json) -> Json:
        return part(result, "structuredContent") or self._sender.read(_text(result))

    async def _start(self) -> dict[str, str]:
        async with self._starting:
            if self._session is None:
                try:
                    self._session = await self._initialize()
                except ReplyLost as error:  # The operation itself has not left.
                    raise NotSent(str(error)) from None
            return self._session

    async def _initialize(self) -> dict[str, str]:
        about = {"name": "Byline", "version": __version__}
        hello = {"protocolVersion": _MCP_VERSION, "capabilities": {}, "clientInfo": about}
        reply, answer = await self._ask("initialize", hello, None, {})
        if not (result := part(answer, "result")):
            return {}  # A server without sessions may take calls all the same.
        named = {
            "MCP-Protocol-Version": text(result, "protocolVersion"),
            "Mcp-Session-Id": reply.headers.get("mcp-session-id", ""),
        }
        session = {name: value for name, value in named.items() if is_header_safe(value)}
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        await self._sender.send(
            "POST", self._sender.merchant.endpoint, ready, None, _ACCEPT | session
        )
        return session

    async def _ask(
        self, method: str, parameters: Json, key: str | None, session: dict[str, str]
    ) -> tuple[Reply, Json]:
        number, events = next(self._ids), SseReader()
        answer: Json = {}

        def has_answer(headers: httpx2.Headers, chunk: bytes) -> bool:
            """A stream of events may stay open after it."""
            if "text/event-stream" in headers.get("content-type", "").lower():
                for event in events.feed(chunk):
                    message = self._sender.read(event.data)
                    if message.get("id") == number and "method" not in message:
                        answer.update(message)
            return bool(answer)

        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": parameters}
        endpoint = self._sender.merchant.endpoint
        reply = await self._sender.send(
            "POST", endpoint, request, key, _ACCEPT | session, has_answer
        )
        return reply, answer or self._sender.read(reply.body)


def _text(result: Json) -> str:
    return next((text(it, "text") for it in parts(result, "content") if text(it, "text")), "")


def _arguments(call: Call, profile: str) -> Json:
    meta: Json = {"ucp-agent": {"profile": profile}}
    if call.key:
        meta["idempotency-key"] = call.key
    return {"meta": meta} | _target(call)


def _parameters(call: Call, profile: str) -> Json:
    sent: Json = {"_meta": {"ucp": {"profile": profile}}}
    if call.key:
        sent["idempotency_key"] = call.key
    if instrument := part(call.body or {}, "payment_data"):
        payment = {"selected_instrument_id": instrument["id"], "instruments": [instrument]}
        return sent | {"id": call.id, "payment": payment}
    return sent | _target(call)


def _target(call: Call) -> Json:
    target: Json = {"id": call.id} if call.id else {}
    if call.body is not None:
        noun = call.operation.partition("_")[2]  # catalog, cart or checkout.
        target[noun] = {key: it for key, it in call.body.items() if key != "id"}
    return target
