"""Requests to a channel's service. An address may be a secret, so no error quotes one."""

import asyncio
import math
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2

from byline.agent.accounts.link import Link
from byline.interfaces.channels.adapter import ChannelError, Rejected
from byline.sandbox.network.client import client_through
from byline.sandbox.network.gate import Refused, Unreachable

_LARGEST_REPLY = 8 * 2**20
_ABOUT_THE_MESSAGE = (400, 413, 415, 422)
_MEANINGS = {
    401: "it wants a token, or another one",
    403: "it does not allow this sender",
    404: "there is nothing at that address",
    429: "too many messages",
}


class Reply(NamedTuple):
    """A response. `body` ends soon after the limit that was asked for."""

    status: int
    retry_after: float | None
    body: bytes

    def check(self, said: str = "") -> None:
        """Raises unless it is a success. `said` is the service's reason, with no secret in it."""
        if 200 <= self.status < 300:
            return
        is_redirect = 300 <= self.status < 400
        why = "redirects are not followed" if is_redirect else _MEANINGS.get(self.status)
        words = ": ".join(filter(None, (f"The server answered {self.status}", said or why)))
        kind = Rejected if self.status in _ABOUT_THE_MESSAGE else ChannelError
        raise kind(f"{words.rstrip('.')}.", self.retry_after)


class Server:
    """One host, reached through the gate."""

    def __init__(self, link: Link, url: str) -> None:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        self._client = client_through(link.gate([(parts.hostname or "", port)]), timeout=None)

    async def request(
        self, method: str, url: str, seconds: float = 30, limit: int = _LARGEST_REPLY, **sent: Any
    ) -> Reply:
        body = bytearray()
        try:
            async with asyncio.timeout(seconds), self._client.stream(method, url, **sent) as got:
                async for piece in got.aiter_bytes():
                    body += piece
                    if len(body) > limit:
                        break
        except TimeoutError:
            raise ChannelError(f"The server did not answer within {seconds:.0f} s.") from None
        except Refused:
            raise ChannelError("The server's address is not one that may be reached.") from None
        except Unreachable:
            raise ChannelError("The server could not be reached.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
            raise ChannelError(_in_words(error)) from None
        return Reply(got.status_code, _seconds(got.headers.get("retry-after", "")), bytes(body))

    async def aclose(self) -> None:
        await self._client.aclose()


def _in_words(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "The server's certificate is not trusted."
        cause = cause.__cause__ or cause.__context__
    return f"The connection to the server failed ({type(error).__name__})."


def _seconds(retry_after: str) -> float | None:
    """It is a number, or a date."""
    with suppress(ValueError):
        return seconds if math.isfinite(seconds := float(retry_after)) else None
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    return None
