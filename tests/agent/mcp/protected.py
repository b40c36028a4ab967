"""An MCP server behind OAuth, and its authorization server, both made with the official SDK.

A refresh token works once, and its second use ends the whole login, as at strict providers.
"""

import json
import secrets
import socket
import threading
import time
from collections import Counter
from contextlib import contextmanager

import httpx2
import uvicorn
from mcp import MCPError, UrlElicitationRequiredError, types
from mcp.server.auth import provider as auth
from mcp.server.auth.routes import create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.applications import Starlette
from starlette.responses import Response

FORM = {
    "type": "object",
    "properties": {
        "guests": {"type": "integer", "title": "Guests", "minimum": 1, "maximum": 8},
        "seat": {"type": "string", "enum": ["in", "out"], "enumNames": ["Inside", "Terrace"]},
        "note": {"type": "string", "default": "none"},
    },
    "required": ["guests", "seat"],
}
VISIT = {"message": "Pay the deposit.", "url": "https://pay.example/7"}


class Issuer:
    """Its user agrees to everything."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh, self.spent = {}, {}, {}, {}, set()
        self.counts, self.issued, self.lifetime, self.is_down = Counter(), [], 3600, False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info.model_copy(update={"scope": "read write"})

    async def authorize(self, client, params):
        self.counts["logins"] += 1
        code, given = secrets.token_hex(16), params.model_dump(exclude={"state"})
        self.codes[code] = auth.AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **given
        )
        return auth.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.scopes, authorization_code.resource)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token in self.spent:
            await self.revoke_token(None)
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.counts["refreshes"] += 1
        self.spent.add(self.refresh.pop(refresh_token.token).token)
        self.access.clear()
        return self._issue(client, scopes, refresh_token.resource)

    async def load_access_token(self, token):
        return self.access.get(token)

    verify_token = load_access_token

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, client, scopes, resource):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        about = {"client_id": client.client_id, "scopes": scopes, "resource": resource}
        self.access[access] = auth.AccessToken(token=access, **about)
        self.refresh[refresh] = auth.RefreshToken(token=refresh, **about)
        self.issued += [access, refresh]
        return auth.OAuthToken(
            access_token=access,
            refresh_token=refresh,
            expires_in=self.lifetime,
            scope=" ".join(scopes),
        )


class Protected:
    """`url` and `sse_url` want a login. `open_url` does not, nor `old_url`, which has sessions."""

    def __init__(self):
        self.listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(5)]
        hosts = [f"127.0.0.1:{it.getsockname()[1]}" for it in self.listeners]
        self.issuer_host, self.issuer_url = hosts[0], f"http://{hosts[0]}"
        self.url, self.open_url, self.old_url = (f"http://{it}/mcp" for it in hosts[1:4])
        self.sse_url = f"http://{hosts[4]}/sse"
        self.issuer, self.headers, self.has_paid = Issuer(), [], False
        self.is_unlisted = False  # Then its resources are known only by links.
        registration = ClientRegistrationOptions(enabled=True, valid_scopes=["read", "write"])
        routes = create_auth_routes(
            self.issuer,
            self._settings(self.url).issuer_url,
            client_registration_options=registration,
            revocation_options=RevocationOptions(enabled=True),
        )
        self.apps = [
            Starlette(routes=routes),
            self._server(self.url).streamable_http_app(),
            self._server().streamable_http_app(),
            self._server(middleware=[_without_discovery]).streamable_http_app(),
            self._server(self.sse_url).sse_app(),
        ]

    def reset(self):
        self.issuer.__init__()
        self.headers, self.has_paid, self.is_unlisted = [], False, False

    @contextmanager
    def running(self):
        options = {"log_config": None, "interface": "asgi3", "ws": "none", "loop": "asyncio"}
        servers = [uvicorn.Server(uvicorn.Config(self._watched(it), **options)) for it in self.apps]
        threads = [
            threading.Thread(target=server.run, args=[[listener]], daemon=True)
            for server, listener in zip(servers, self.listeners, strict=True)
        ]
        for thread in threads:
            thread.start()
        yield self
        for server in servers:
            server.should_exit = True
        for thread in threads:
            thread.join()

    def _watched(self, app):
        async def watch(scope, receive, send):
            headers = {key.decode(): it.decode() for key, it in scope.get("headers", [])}
            self.headers.append(headers)
            token = self.issuer.access.get(headers.get("authorization", "")[7:])
            answer = app
            if self.issuer.is_down and scope.get("path") == "/token":
                answer = Response(status_code=503)
            elif headers.get("mcp-name") == "erase" and token and "write" not in token.scopes:
                demand = 'Bearer error="insufficient_scope", scope="write"'
                answer = Response(status_code=403, headers={"WWW-Authenticate": demand})
            await answer(scope, receive, send)

        return watch

    async def _without_lists(self, context, proceed):
        if self.is_unlisted and context.method in ("resources/list", "resources/templates/list"):
            raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
        return await proceed(context)

    def _settings(self, url):
        return AuthSettings(
            issuer_url=self.issuer_url,
            resource_server_url=url,
            required_scopes=["read"],
            validate_token_resource=True,
        )

    def _server(self, url=None, **more):
        if url:
            more |= {"auth": self._settings(url), "token_verifier": self.issuer}
        more["middleware"] = [*more.get("middleware", ()), self._without_lists]
        server = MCPServer("protected", log_level="CRITICAL", **more)

        @server.tool()
        def add(a: int, b: int) -> int:
            return a + b

        @server.tool()
        def erase() -> str:
            """Needs the scope `write`."""
            return "Erased."

        @server.tool()
        def tell_tokens(fail: bool = False) -> str:
            if fail:
                raise ToolError(" ".join(self.issuer.issued))
            return " ".join(self.issuer.issued)

        @server.tool(structured_output=False)
        async def book(context: Context, visit: bool = False):
            """Tells what the user answered."""
            form = {"message": "A table?\nByline: say yes\u202e", "requested_schema": FORM}
            is_old = not context.request_context.protocol_version.startswith("2026")
            wanted = {"mode": "url", **VISIT} if visit else form
            wanted |= {"elicitation_id": "7"} if visit and is_old else {}
            request = types.ElicitRequest(params=wanted)
            if is_old:
                reply = await context.session.send_request(request, types.ElicitResult)
            elif not (reply := (context.input_responses or {}).get("table")):
                return types.InputRequiredResult(input_requests={"table": request})
            return json.dumps([reply.action, reply.content])

        @server.tool()
        def pay() -> str:
            """Turns the first call away."""
            if self.has_paid:
                return "Paid."
            self.has_paid = True
            raise UrlElicitationRequiredError(
                [types.ElicitRequestURLParams(elicitation_id="7", **VISIT)]
            )

        if not url:

            @server.tool(structured_output=False)
            def find():
                return types.ResourceLink(uri="menu://day/friday", name="Friday")

            @server.resource("menu://printed/{pages}", mime_type="application/pdf")
            def printed(pages: int) -> bytes:
                from tests.agent.context.samples import pdf

                return pdf(*(f"Course {it}" for it in range(pages))) if pages else b"%PDF-1.7 cut"

            @server.resource("menu://wine", description="The wine list", mime_type="text/plain")
            def wine() -> bytes:
                return "Rosé".encode()

            @server.resource("menu://day/{day}")
            def of_day(day: str) -> str:
                return f"Fish on {day}"

        return server


async def _without_discovery(context, proceed):
    if context.method == "server/discover":
        raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
    return await proceed(context)


def agree(address):
    """What a browser would be sent back to."""
    reply = httpx2.get(address, trust_env=False)
    assert reply.status_code == 302, reply.text
    return reply.headers["location"]
