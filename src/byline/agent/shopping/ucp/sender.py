"""Signed requests to one store's endpoint, and keeping secrets out of what comes back."""

import json
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec

from byline.agent.shopping.ucp.errors import NotSent
from byline.agent.shopping.ucp.fields import Json
from byline.agent.shopping.ucp.http import Reply, exchange, json_object
from byline.agent.shopping.ucp.model import Merchant, Store
from byline.agent.shopping.ucp.profile import profile_address
from byline.agent.shopping.ucp.protocol import APRIL
from byline.agent.shopping.ucp.signing import SigningKey
from byline.core.text import is_header_safe

REMOVED = "[removed]"
_DEEPEST = 40  # Far below anything that is read.
# A shorter secret, such as "test", occurs by chance in ids, so it is sought only in prose.
_DISTINCTIVE_LENGTH = 8
_PROSE = ("content", "message", "detail", "error", "description", "plain", "title", "display_text")


@dataclass(frozen=True, repr=False)
class Call:
    """One operation, whatever the transport."""

    operation: str  # Its name in MCP.
    id: str | None = None
    body: Json | None = None
    key: str | None = None  # For idempotency.

    @property
    def is_payment(self) -> bool:
        return self.operation == "complete_checkout"


class Sender:
    def __init__(
        self,
        http: httpx2.AsyncClient,
        store: Store,
        merchant: Merchant,
        key: SigningKey,
        profile_url: str,
        timeout: float,
    ) -> None:
        self.merchant = merchant
        self._http, self._key, self._timeout = http, key, timeout
        self._profile_url = profile_url
        self._credentials = _credentials(store)
        self._secrets: list[str] = []
        self.hide([store.token or ""])

    @property
    def profile(self) -> str:
        if not self._profile_url:
            raise NotSent("Stores need the address of the hosted agent profile, and none is set.")
        return profile_address(self._profile_url, self.merchant.version)

    def hide(self, secrets: Iterable[str]) -> None:
        """From now on, these are removed from every reply."""
        # A wallet's token is itself JSON, so an echo of the request has it escaped.
        forms = {
            form for it in secrets if it for form in (it, quote(it, safe=""), json.dumps(it)[1:-1])
        }
        self._secrets = sorted(forms.union(self._secrets), key=len, reverse=True)

    def read(self, body: bytes | str) -> Json:
        return self.clean(json_object(body))

    def clean(self, reply: Json) -> Json:
        found: Json = self._without_secrets(reply, "", _DEEPEST)
        return found

    async def send(
        self,
        method: str,
        url: str | httpx2.URL,
        body: Json | None,
        key: str | None,
        headers: dict[str, str] | None = None,
        is_enough: Callable[[httpx2.Headers, bytes], bool] | None = None,
    ) -> Reply:
        content = b"" if body is None else msgspec.json.encode(body)
        sent = {"UCP-Agent": f'profile="{self.profile}"', "Request-Id": str(uuid.uuid4())}
        if key:
            sent["Idempotency-Key"] = key
        if content:
            sent["Content-Type"] = "application/json"
        sent |= self._credentials | (headers or {})
        request = self._http.build_request(method, url, content=content, headers=sent)
        if self.merchant.version < APRIL:
            request.headers.update(self._key.body_signature(content))
        else:
            request.headers.update(self._key.message_signature(request))
        return await exchange(self._http, request, self._timeout, is_enough)

    def _without_secrets(self, value: Any, name: str, depth: int) -> Any:
        if not depth:
            return None
        if isinstance(value, dict):
            return {key: self._without_secrets(it, key, depth - 1) for key, it in value.items()}
        if isinstance(value, list):
            return [self._without_secrets(it, name, depth - 1) for it in value]
        if isinstance(value, str):
            for secret in self._secrets:
                if len(secret) >= _DISTINCTIVE_LENGTH or name in _PROSE:
                    value = value.replace(secret, REMOVED)
        return value


def _credentials(store: Store) -> dict[str, str]:
    if not store.token:
        return {}
    if (
        not is_header_safe(store.token)
        or not store.token_header.replace("-", "").isalnum()
        or not store.token_header.isascii()
    ):
        raise NotSent("The store's API key, or its header's name, is not one word of ASCII.")
    is_bearer = store.token_header.lower() == "authorization"
    return {store.token_header: f"Bearer {store.token}" if is_bearer else store.token}
