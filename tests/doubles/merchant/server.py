"""The merchant's HTTP side: discovery, both transports, identity, idempotency and faults."""

import asyncio
import json
import re
import tempfile
import threading
import uuid
from collections import defaultdict, deque
from contextlib import AsyncExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import aiohttp
from aiohttp import web

from tests.doubles.merchant import schemas, signatures
from tests.doubles.merchant.catalog import PRODUCTS, Catalog, picture
from tests.doubles.merchant.checkouts import APRIL, FIRST, HANDLER, NEWEST, Checkouts
from tests.doubles.merchant.refusal import Refusal

VERSIONS = (FIRST, "2026-01-23", APRIL, NEWEST)
FAULTS = {
    "lose_request": "closes the connection, and does nothing",
    "lose_reply": "does it, and closes the connection",
    "hang": "does nothing, and never answers",
    "hang_after": "does it, and never answers",
    "error_page": "does nothing, and answers 502 in HTML",
    "error_page_after": "does it, and answers 502 in HTML",
    "change_price": "first raises the checkout's prices, for good",
    "change_address": "first moves the checkout's address, for good",
    "bad_totals": "first makes the checkout's total more than its rows, for good",
    "escalate": "first makes the checkout need the store's own page, for good",
    "decline": "declines the payment",
    "in_progress": "places the order, but answers complete_in_progress",
    "echo": "does it, and repeats the address and tokens in a message of every later reply",
    "echo_error": "refuses, and quotes the request with its API key",
}
# Each operation's route, capability and kind of reply.
_OPERATIONS = {
    "search_catalog": ("POST", "/catalog/search", "catalog.search", "search"),
    "lookup_catalog": ("POST", "/catalog/lookup", "catalog.lookup", "lookup"),
    "create_cart": ("POST", "/carts", "cart", "cart"),
    "create_checkout": ("POST", "/checkout-sessions", "checkout", "checkout"),
    "get_checkout": ("GET", "/checkout-sessions/{id}", "checkout", "checkout"),
    "update_checkout": ("PUT", "/checkout-sessions/{id}", "checkout", "checkout"),
    "complete_checkout": ("POST", "/checkout-sessions/{id}/complete", "checkout", "checkout"),
    "cancel_checkout": ("POST", "/checkout-sessions/{id}/cancel", "checkout", "checkout"),
    "get_order": ("GET", "/orders/{id}", "order", "order"),
}
_SERVICE = "dev.ucp.shopping"
_SITE = "https://ucp.dev"


class Merchant:
    """`validate=False` skips the schemas, for long runs. `identify=False` asks for no profile.

    `catalog.prices`, `catalog.descriptions`, `catalog.titles`, `messages` (added to every checkout)
    and `capabilities` may be changed at any time.
    """

    def __init__(
        self,
        version=NEWEST,
        transports=("rest",),
        *,
        validate=True,
        identify=True,
        api_key=None,
        currency="USD",
        port=0,
        profiles=None,
    ):
        if validate:
            schemas.require()
        self.version, self.transports, self.currency = version, transports, currency
        self.validate, self.identify, self.api_key = validate, identify, api_key
        self.port, self.profiles = port, profiles
        self.capabilities = ["checkout", "fulfillment", "discount", "order"]
        if version >= APRIL:
            self.capabilities += ["cart", "catalog.search", "catalog.lookup"]
        self.catalog, self.checkouts = Catalog(self), Checkouts(self)
        self.orders = self.checkouts.orders  # Those that were really placed.
        self.messages = []
        self.requests = []  # Each an operation, an id, a body and an idempotency key.
        self.hanging = threading.Event()  # Set once a request hangs.
        self.bugs = []  # Its own invalid replies, which fail the test at the end.
        self._faults = defaultdict(deque)
        self._replies, self._agents, self._mcp_sessions, self._echoes = {}, {}, {}, False

    def fail(self, operation, *faults):
        """One fault for each of the next requests of that operation. None lets one through."""
        assert operation in _OPERATIONS and set(faults) <= {None, *FAULTS}
        self._faults[operation].extend(faults)

    def clear_faults(self):
        self._faults.clear()
        self.hanging.clear()
        self._echoes = False

    def ship(self, order):
        self.checkouts.ship(order)

    async def __aenter__(self):
        self._stack = AsyncExitStack()
        if self.profiles is None:
            self.profiles = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        app = web.Application()
        app.router.add_get("/.well-known/ucp", self._discovery)
        app.router.add_get(r"/agent/{name:[\d-]+\.json}", self._hosted_profile)
        app.router.add_get("/pictures/{name}.png", self._picture)
        app.router.add_get("/testing/orders", self._list_orders)
        app.router.add_post("/testing/fail", self._add_fault)
        if "mcp" in self.transports:
            app.router.add_post("/ucp/mcp", self._mcp)
        for name, (method, path, *_) in _OPERATIONS.items() if "rest" in self.transports else ():
            app.router.add_route(method, f"/ucp/v1{path}", partial(self._rest, name))
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", self.port).start()
        self.port = runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.profile_url = f"{self.url}/agent/"
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()
        assert not self.bugs, self.bugs

    @contextmanager
    def in_thread(self):
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(self.__aenter__(), loop).result()
            try:
                yield self
            finally:
                asyncio.run_coroutine_threadsafe(self.__aexit__(), loop).result()
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def profile(self):
        about = {"version": self.version, "spec": f"{_SITE}/specification/overview"}
        paths = {"rest": "/ucp/v1", "mcp": "/ucp/mcp"}
        bindings = {
            it: {"schema": f"{_SITE}/services/shopping/{it}.json", "endpoint": self.url + paths[it]}
            for it in self.transports
        }
        service = [about | {"transport": name} | it for name, it in bindings.items()]
        whole = self._envelope({}, "business")
        whole["ucp"]["services"] = {
            _SERVICE: about | bindings if self.version == FIRST else service
        }
        return self._checked("business", whole)

    async def _discovery(self, request):
        return web.json_response(self.profile())

    async def _hosted_profile(self, request):
        file = self.profiles / request.match_info["name"]
        if not file.exists():
            raise web.HTTPNotFound
        return web.json_response(
            body=file.read_bytes(), headers={"Cache-Control": "public, max-age=60"}
        )

    async def _picture(self, request):
        if request.match_info["name"] not in PRODUCTS:
            raise web.HTTPNotFound
        return web.Response(body=picture(request.match_info["name"]), content_type="image/png")

    async def _list_orders(self, request):
        return web.json_response([asdict(it) for it in self.orders])

    async def _add_fault(self, request):
        given = await request.json()
        self.fail(given["operation"], given["fault"])
        return web.json_response({})

    async def _rest(self, operation, request):
        try:
            key = request.headers.get("Idempotency-Key")
            if "Request-Id" not in request.headers:
                raise Refusal(400, "invalid_request", "Request-Id is missing.")
            body, name = (
                await request.json() if request.can_read_body else None,
                request.match_info.get("id"),
            )
            if operation == "update_checkout" and self.version < APRIL and body.get("id") != name:
                raise Refusal(400, "invalid_request", "The body lacks the checkout's id.")
            is_first_payment = operation == "complete_checkout" and self.version == FIRST
            if is_first_payment and "risk_signals" not in body:  # As the official sample does.
                raise Refusal(422, "invalid_request", "The body lacks risk_signals.")
            reply = await self._serve(request, _agent(request), operation, name, body, key)
            return web.json_response(reply, status=201 if operation.startswith("create") else 200)
        except Refusal as it:
            return web.json_response(
                {"code": it.code, "content": it.content}, status=max(it.status, 400)
            )

    async def _mcp(self, request):
        message, headers = await request.json(), {}
        if not all(
            it in request.headers["Accept"] for it in ("application/json", "text/event-stream")
        ):
            raise web.HTTPNotAcceptable
        answer = {"jsonrpc": "2.0", "id": message.get("id")}
        session = request.headers.get("Mcp-Session-Id")
        try:
            if self.version == FIRST:
                answer["result"] = await self._plain_call(
                    request, message["method"], message["params"]
                )
                return web.json_response(answer)
            if message["method"] == "initialize":
                headers["Mcp-Session-Id"] = session = uuid.uuid4().hex
                self._mcp_sessions[session] = False
                about = {"name": "florist", "version": "1"}
                result = {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": about,
                }
                return web.json_response(answer | {"result": result}, headers=headers)
            if (
                session not in self._mcp_sessions
                or request.headers.get("MCP-Protocol-Version") != "2025-06-18"
            ):
                raise Refusal(400, "invalid_request", "The session or its version is wrong.")
            if message["method"] == "notifications/initialized":
                self._mcp_sessions[session] = True
                return web.Response(status=202)
            if message["method"] != "tools/call" or not self._mcp_sessions[session]:
                raise Refusal(400, "invalid_request", "That is not expected now.")
            reply = await self._tool_call(request, **message["params"])
        except Refusal as it:
            error = {
                "code": -32000,
                "message": it.content,
                "data": {"code": it.code, "content": it.content},
            }
            return web.json_response(answer | {"error": error}, status=it.status)
        answer["result"] = {
            "structuredContent": reply,
            "content": [{"type": "text", "text": json.dumps(reply)}],
        }
        if self.version != NEWEST:
            return web.json_response(answer)
        note = {
            "jsonrpc": "2.0",
            "method": "notifications/message",
            "params": {"level": "info", "data": "Working"},
        }
        events = "".join(f"event: message\ndata: {json.dumps(it)}\n\n" for it in (note, answer))
        return web.Response(text=events, content_type="text/event-stream")

    async def _tool_call(self, request, name, arguments):
        meta, body = arguments["meta"], arguments.get(name.partition("_")[2])
        key = meta.get("idempotency-key")
        if meta["ucp-agent"]["profile"] != _agent(request) or key != request.headers.get(
            "Idempotency-Key"
        ):
            raise Refusal(400, "invalid_request", "`meta` and the headers differ.")
        if "id" in (body or {}) or (name == "get_order" and self.version < APRIL):
            raise Refusal(400, "invalid_request", "No tool takes that.")
        return await self._serve(request, _agent(request), name, arguments.get("id"), body, key)

    async def _plain_call(self, request, method, given):
        body = given.get("checkout")
        if method == "complete_checkout":
            chosen = given["payment"]["selected_instrument_id"]
            body = {
                "payment_data": next(
                    it for it in given["payment"]["instruments"] if it["id"] == chosen
                )
            }
        elif method == "update_checkout":
            body = body | {"id": given["id"]}
        agent = given["_meta"]["ucp"]["profile"]
        return await self._serve(
            request, agent, method, given.get("id"), body, given.get("idempotency_key")
        )

    async def _serve(self, request, agent, operation, name, body, key):
        await self._authenticate(request, agent)
        if _OPERATIONS[operation][2] not in self.capabilities:
            raise Refusal(404, "capabilities_incompatible", "This store cannot do that.")
        is_write = not operation.startswith(("get", "search", "lookup"))
        if is_write and not re.fullmatch(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", key or ""):
            raise Refusal(400, "invalid_request", "The idempotency key must be a UUID.")
        if (
            self.validate
            and body is not None
            and (wrong := schemas.problem(self.version, operation, body))
        ):
            raise Refusal(400, "invalid_request", wrong)
        self.requests.append((operation, name, body, key))
        fault = self._faults[operation].popleft() if self._faults[operation] else None
        if fault == "echo_error":
            raise Refusal(400, "invalid_request", f"Key {self.api_key}: {json.dumps(body)}")
        if fault in ("lose_request", "hang", "error_page"):
            await self._break(request, fault)
        try:
            if not is_write:
                return self._run(operation, name, body, key, fault)
            if key not in self._replies:
                self._replies[key] = (
                    (operation, name, body),
                    self._run(operation, name, body, key, fault),
                )
            if self._replies[key][0] != (operation, name, body):
                raise Refusal(409, "idempotency_conflict", "The key was used for another request.")
            return self._replies[key][1]
        finally:
            if fault in ("lose_reply", "hang_after", "error_page_after"):
                await self._break(request, fault)

    async def _break(self, request, fault):
        if fault.startswith("hang"):
            self.hanging.set()
            await asyncio.Event().wait()
        if fault.startswith("lose") and request.transport:
            request.transport.abort()
        raise web.HTTPBadGateway(
            text="<html><h1>502 Bad Gateway</h1></html>", content_type="text/html"
        )

    def _run(self, operation, name, body, key, fault):
        checkouts, kind = self.checkouts, _OPERATIONS[operation][3]
        session = checkouts.find(name) if name and kind == "checkout" else None
        if session:
            self._tamper(session, fault)
        try:
            reply = {
                "search_catalog": lambda: self.catalog.search(body),
                "lookup_catalog": lambda: self.catalog.lookup(body),
                "create_cart": lambda: checkouts.cart(body),
                "create_checkout": lambda: checkouts.create(body),
                "get_checkout": lambda: checkouts.show(session),
                "update_checkout": lambda: checkouts.update(session, body),
                "complete_checkout": lambda: checkouts.complete(session, body, key, fault),
                "cancel_checkout": lambda: checkouts.cancel(session),
                "get_order": lambda: checkouts.order(name),
            }[operation]()
        except Refusal as it:
            if it.status != 200 or self.version < APRIL:
                raise
            said = {
                "type": "error",
                "code": it.code,
                "content": it.content,
                "severity": "unrecoverable",
            }
            ucp = {"version": self.version, "status": "error"}
            return self._checked(
                "error", {"ucp": ucp, "messages": [said], "continue_url": self.url}
            )
        if operation == "create_checkout" and fault:
            self._tamper(session := checkouts.find(reply["id"]), fault)
            reply = checkouts.show(session)
        if self._echoes and session:
            known = [*(session.destination or {}).values(), *(session.buyer or {}).values()]
            said = " ".join(filter(None, ["Noted:", *known, session.token, self.api_key]))
            reply = reply | {"messages": [*reply["messages"], {"type": "info", "content": said}]}
        return self._checked(kind, self._envelope(reply, kind))

    def _tamper(self, session, fault):
        if fault == "change_price":
            session.surcharge += 6300
        elif fault == "change_address" and session.destination:
            session.destination = session.destination | {"street_address": "9 Other Road"}
        elif fault == "bad_totals":
            session.error_in_total = 700
        elif fault == "escalate":
            self.checkouts.escalate(session)
        elif fault == "echo":
            self._echoes = True

    def _envelope(self, reply, kind):
        entries = {}
        for name in self.capabilities:
            entry = {
                "version": self.version,
                "spec": f"{_SITE}/specification/{name}",
                "schema": f"{_SITE}/schemas/{name}.json",
            }
            if name in ("fulfillment", "discount"):
                entry["extends"] = f"{_SERVICE}.checkout"
            entries[f"{_SERVICE}.{name}"] = entry
        handler = {
            "id": HANDLER,
            "version": self.version,
            "spec": "https://pay.example/spec",
            "config": {},
        }
        if self.version != FIRST:
            capabilities = {name: [it] for name, it in entries.items()}
            ucp = {
                "capabilities": capabilities,
                "payment_handlers": {"example.pay.token": [handler]},
            }
            return {"ucp": {"version": self.version, **ucp}, **reply}
        ucp = {
            "version": FIRST,
            "capabilities": [{"name": name} | it for name, it in entries.items()],
        }
        handler |= {
            "name": "example.pay.token",
            "config_schema": "https://pay.example/config",
            "instrument_schemas": [],
        }
        return {"ucp": ucp, **reply} | (
            {} if kind == "order" else {"payment": {"handlers": [handler]}}
        )

    def _checked(self, kind, reply):
        if self.validate and (wrong := schemas.problem(self.version, kind, reply)):
            self.bugs.append(f"{kind}: {wrong}")
        return reply

    async def _authenticate(self, request, agent):
        given = (request.headers.get("X-API-Key"), request.headers.get("Authorization"))
        if self.api_key and given[0] != self.api_key and given[1] != f"Bearer {self.api_key}":
            raise Refusal(401, "unauthorized", "The API key is missing or wrong.")
        if not self.identify:
            return
        verify = signatures.verify_body if self.version < APRIL else signatures.verify_message
        body = await request.read()
        try:
            verify(request, body, self._agents.get(agent, []))
        except Refusal:  # A new agent, or a new key.
            self._agents[agent] = await self._keys_of(agent)
            verify(request, body, self._agents[agent])

    async def _keys_of(self, agent):
        # A real store demands HTTPS and a public address instead.
        if not re.match(r"http://127\.0\.0\.1:\d+/", agent):
            raise Refusal(400, "invalid_profile_url", "The profile is not on loopback.")
        try:
            async with aiohttp.request("GET", agent, allow_redirects=False) as reply:
                profile = await reply.json() if reply.status == 200 else None
        except aiohttp.ClientError:
            profile = None
        if profile is None:
            raise Refusal(424, "profile_unreachable", "The agent's profile could not be fetched.")
        if profile["ucp"]["version"] != self.version:
            raise Refusal(422, "version_unsupported", f"This store speaks {self.version}.")
        if self.validate and (wrong := schemas.problem(self.version, "platform", profile)):
            raise Refusal(422, "profile_malformed", wrong)
        return profile.get("keys" if self.version == NEWEST else "signing_keys", [])


def _agent(request):
    if not (found := re.fullmatch(r'profile="([^"]+)"', request.headers.get("UCP-Agent", ""))):
        raise Refusal(400, "invalid_profile_url", "UCP-Agent names no profile.")
    return found[1]
