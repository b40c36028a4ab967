"""HTTP to one calendar account: where its password may go, and the bounds on a reply."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any

import httpx2

from byline.agent.accounts.link import Link
from byline.core.errors import BylineError
from byline.sandbox.network.client import client_through

SECONDS = 30.0
LARGEST_REPLY = 50 * 2**20
_MOST_REDIRECTS = 5
# Elsewhere, two hosts under one domain may have different owners.
_PROVIDERS = (".icloud.com", ".icloud.com.cn", ".fastmail.com")

logging.getLogger("httpx2").setLevel(
    logging.CRITICAL + 1
)  # It logs addresses, and a feed's is secret.


class NoReply(BylineError):
    """A request may have reached the server, and no whole reply came."""


class LoginRefused(BylineError):
    """The server did not accept the user and password."""


@dataclass(frozen=True)
class Account:
    """A calendar account with its secrets."""

    name: str
    url: str = field(repr=False)
    user: str = ""
    password: str = field(default="", repr=False)
    is_feed: bool = False
    email: str = ""


@dataclass(frozen=True)
class Reply:
    """A whole response."""

    status: int
    url: str = field(repr=False)
    headers: httpx2.Headers = field(repr=False)
    body: bytes = field(repr=False)


def is_related(written: httpx2.URL, url: httpx2.URL) -> bool:
    """Whether a password for `written` may go to `url`, as iCloud's goes to a numbered host."""
    if (url.scheme, url.host, url.port) == (written.scheme, written.host, written.port):
        return True
    domain = next((it for it in _PROVIDERS if written.host.endswith(it)), f".{written.host}")
    return url.scheme == "https" and f".{url.host}".endswith(domain)


class Connection:
    """Requests to one account. No error quotes an address's path, or what the server said."""

    def __init__(self, account: Account, link: Link) -> None:
        self.account, self._link = account, link
        self._written = written = self._parsed(account.url)
        ports = [written.port] if written.port else [443, 80]
        gate = link.gate((written.host, port) for port in ports)
        self._client = client_through(gate, timeout=None, headers={"Accept-Encoding": "gzip"})
        self._auth: httpx2.Auth = httpx2.BasicAuth(account.user, account.password)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def record(self, action: str, sent: Any) -> None:
        await self._link.record(action, sent)

    async def send(
        self, method: str, url: str, body: bytes = b"", headers: dict[str, str] | None = None
    ) -> Reply:
        name = self.account.name
        try:
            async with asyncio.timeout(SECONDS):
                reply = await self._following(method, self._parsed(url), body, headers or {})
        except TimeoutError:
            raise NoReply(f"The server of {name} did not answer in {SECONDS:g} s.") from None
        except httpx2.ConnectError as error:
            is_distrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            why = "its certificate is not trusted" if is_distrusted else "the TLS handshake failed"
            raise BylineError(f"The server of {name} could not be reached: {why}.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError):
            raise NoReply(f"The connection to the server of {name} broke.") from None
        if reply.status == 401:
            raise LoginRefused(
                f"The server of {name} refused the user or password. iCloud, Fastmail and accounts "
                f"with two-step sign-in need an app password. "
                f"`byline calendars add {name}` stores one."
            )
        return reply

    async def _following(
        self, method: str, url: httpx2.URL, body: bytes, headers: dict[str, str]
    ) -> Reply:
        for _ in range(_MOST_REDIRECTS + 1):
            signs_in = await self._may_sign_in(url)
            reply = await self._once(method, url, body, headers, signs_in)
            challenge = reply.headers.get("WWW-Authenticate", "").lower()
            wants_digest = reply.status == 401 and signs_in and challenge.startswith("digest")
            if wants_digest and isinstance(self._auth, httpx2.BasicAuth):
                self._auth = httpx2.DigestAuth(self.account.user, self.account.password)
            elif reply.status in (301, 302, 307, 308) or (reply.status, method) == (303, "GET"):
                url = self._parsed(self.join(reply.url, reply.headers.get("Location", "")))
            else:
                return reply
        raise BylineError(f"The server of {self.account.name} redirects without end.")

    async def _once(
        self, method: str, url: httpx2.URL, body: bytes, headers: dict[str, str], signs_in: bool
    ) -> Reply:
        auth = self._auth if signs_in else None
        async with self._client.stream(
            method, url, content=body, headers=headers, auth=auth
        ) as got:
            too_large = f"The reply from {self.account.name} is over {LARGEST_REPLY // 2**20} MB."
            if "," in got.headers.get("Content-Encoding", ""):  # Twice packed, it has no bound.
                raise NoReply(f"The reply from {self.account.name} is compressed twice.")
            data = bytearray()
            async for chunk in got.aiter_bytes():
                data += chunk
                if len(data) > LARGEST_REPLY:
                    raise NoReply(too_large)
            return Reply(got.status_code, str(url), got.headers, bytes(data))

    async def _may_sign_in(self, url: httpx2.URL) -> bool:
        """Raises if no request at all may go there."""
        account, written = self.account, self._written
        if not is_related(written, url):
            if account.is_feed and url.scheme in ("https", written.scheme):
                return False
            raise BylineError(
                f"The server of {account.name} points to {url.scheme}://{url.host[:100]}, which "
                "is another site or is not https, so nothing was sent there. If you trust it, "
                "give its address as the calendar's url."
            )
        if account.password and url.scheme == "http" and not await _is_nearby(url.host):
            raise BylineError(
                f"The password of {account.name} would cross the internet unencrypted. Use an "
                "https address. Plain http is only for this machine and private networks."
            )
        return bool(account.user)

    def join(self, base: str, reference: str) -> str:
        try:
            return str(httpx2.URL(base).join(reference.strip()))
        except (httpx2.InvalidURL, ValueError):
            raise BylineError(f"The server of {self.account.name} gave a bad address.") from None

    def _parsed(self, url: str) -> httpx2.URL:
        with suppress(httpx2.InvalidURL, ValueError):
            if (parsed := httpx2.URL(url)).host:
                return parsed.copy_with(username=None, password=None)
        raise BylineError(f"An address of the calendar {self.account.name} is not valid.")


async def _is_nearby(host: str) -> bool:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None)
    except OSError:
        raise BylineError(f"The host {host} was not found.") from None
    return not any(ip_address(address[0]).is_global for *_, address in found)
