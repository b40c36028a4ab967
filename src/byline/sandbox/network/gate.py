"""Deciding on each connection, making it and logging it."""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress

import msgspec

from byline.core import hosts
from byline.core.errors import BylineError, describe
from byline.core.system.pausable_clock import PausableClock
from byline.sandbox.network.upstream import ProxyFailed, TunnelRefused, UpstreamProxy, proxy_for

NOT_APPROVED = "it is not listed and was not approved"
NOTHING_LISTENS = "nothing listens there in the sandbox"
_LOCAL_NAME = "it is a name on a local network"
_NOT_APPROVED_AGAIN = "it was not approved after mail had been read"

_RESOLVE_SECONDS = 20
_CONNECT_SECONDS = 10
_MOST_ADDRESSES = 8
_INTERNAL_ENDINGS = (
    ".localhost",
    ".local",
    ".internal",
    ".intranet",
    ".lan",
    ".corp",
    ".home",
    ".arpa",
)


class NetworkAttempt(msgspec.Struct, frozen=True):
    """The log entry for one connection, whether it was allowed or not."""

    host: str
    port: int
    address: str | None  # None if it was refused before the name was resolved, or has none.
    allowed: bool
    reason: str

    @property
    def needs_listing(self) -> bool:
        """It was refused as a local or private host, which no approval can open."""
        is_local = self.address is not None or self.reason in (_LOCAL_NAME, NOTHING_LISTENS)
        return is_local and not self.allowed


class Refused(BylineError):
    """The gate does not allow a connection."""


class Unreachable(BylineError):
    """The gate allows a connection, but it could not be made."""


async def _resolve(host: str) -> Sequence[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class Gate:
    """Makes tools' connections: to listed hosts at once, and to others if the user approves."""

    def __init__(
        self,
        listed: Callable[[], Sequence[str]],
        ask: Callable[[str], Awaitable[bool]],
        log: Callable[[NetworkAttempt], None],
        resolve: Callable[[str], Awaitable[Sequence[str]]] = _resolve,
        environ: Mapping[str, str] = os.environ,
        asks_about_listed: Callable[[], bool] = lambda: False,
    ) -> None:
        self._asks_about_listed = asks_about_listed
        self._environ = environ  # It may name an upstream proxy.
        self._listed = listed
        self._questions = _Questions(ask)
        self._log = log
        self._resolve = resolve

    def clock(self) -> float:
        """Seconds, by a clock that stands still while a question waits for its answer."""
        return self._questions.clock()

    def question_about(self, host: str, port: int) -> str | None:
        """What `connect` would ask the user about, if it would ask."""
        try:
            host = hosts.canonical(host)
        except ValueError:
            return None
        entries, fixed = self._listed(), _fixed_address(host)
        if fixed and not hosts.may_reach(entries, host, port, fixed):
            return None  # No answer could allow it.
        if _is_unlisted_local_name(entries, host, port):
            return None
        return None if self._needs_no_answer(host, port) else hosts.label(host, port)

    def plain_proxy(self, host: str, port: int) -> UpstreamProxy | None:
        """The upstream proxy for an http:// address. `connect` reports any fault."""
        with suppress(ValueError, ProxyFailed):
            return proxy_for(hosts.canonical(host), port, True, self._environ)
        return None

    async def connect(
        self, host: str, port: int, is_plain: bool = False, to_proxy: bool = False
    ) -> socket.socket:
        """`is_plain` says that it is for one request to an http:// address.

        With `to_proxy` it ends at any upstream proxy, which only Byline's own requests may use.
        """
        try:
            host = hosts.canonical(host)
        except ValueError as error:
            self._log(NetworkAttempt(ascii(host[:253]), port, None, False, "it is not a host name"))
            raise Refused(f"{error}.") from None
        label, entries = hosts.label(host, port), self._listed()
        fixed = _fixed_address(host)
        # Kept up to date at each step, so that the log is right if this is cancelled.
        address, allowed, reason = None, False, "the question was not answered"
        try:
            if self._needs_no_answer(host, port):
                reason = "listed"
            elif fixed and not hosts.may_reach(entries, host, port, fixed):
                # No answer could allow it, so the user is not asked.
                address, reason = fixed, f"{fixed} is not a public address"
                raise _refusal(label, reason)
            elif _is_unlisted_local_name(entries, host, port):
                reason = _LOCAL_NAME
                raise _refusal(label, reason)
            elif await self._questions.ask(label):  # Before resolving: a name can carry data out.
                reason = "approved"
            else:
                is_listed = hosts.is_listed(entries, host, port)
                reason = _NOT_APPROVED_AGAIN if is_listed else NOT_APPROVED
                raise _refusal(label, reason)
            allowed = True
            proxy = proxy_for(host, port, is_plain, self._environ)
            found = await self._addresses(host, may_fail=proxy is not None)
            usable = [each for each in found if hosts.may_reach(entries, host, port, each)]
            # A proxy resolves the name again, and may choose any of its addresses.
            if len(usable) < len(found) and (proxy or not usable):
                address, allowed = next(it for it in found if it not in usable), False
                reason = f"{address} is not a public address"
                raise _refusal(label, reason)
            if proxy:
                if not found and not _may_go_unchecked(entries, host, port, reason == "approved"):
                    allowed, reason = False, "its address cannot be checked from here"
                    raise _refusal(label, reason)
                address = found[0] if found else None
                reason += ", through the upstream proxy"
                if to_proxy:
                    return await _dial_proxy(proxy)
                return await _dial_through(proxy, host, port, is_plain)
            *others, last = usable[:_MOST_ADDRESSES]
            for address in others:
                try:
                    return await dial(address, port)
                except OSError:
                    continue
            address = last
            return await dial(address, port)
        except OSError as error:
            reason += f", but unreachable: {_why(error)}"
            raise Unreachable(f"{label} could not be reached: {_why(error)}.") from None
        finally:
            self._log(NetworkAttempt(host, port, address, allowed, reason))

    def _needs_no_answer(self, host: str, port: int) -> bool:
        return hosts.is_listed(self._listed(), host, port) and not self._asks_about_listed()

    async def _addresses(self, host: str, may_fail: bool) -> Sequence[str]:
        """Behind a proxy, the local resolver often knows only the company's own names."""
        try:
            async with asyncio.timeout(_RESOLVE_SECONDS):
                return [host] if hosts.is_address(host) else await self._resolve(host)
        except (socket.gaierror, TimeoutError):
            if may_fail:
                return []
            raise


def _is_local_name(host: str) -> bool:
    return not hosts.is_address(host) and ("." not in host or host.endswith(_INTERNAL_ENDINGS))


def _is_unlisted_local_name(entries: Sequence[str], host: str, port: int) -> bool:
    """Known without a lookup to be private, with no entry that could cover its address."""
    is_covered = hosts.is_listed(entries, host, port) or hosts.lists_addresses(entries, port)
    return _is_local_name(host) and not is_covered


def _may_go_unchecked(entries: Sequence[str], host: str, port: int, is_approved: bool) -> bool:
    """Whether a name that only the proxy can resolve is one that the user vouches for."""
    if hosts.is_listed([it for it in entries if "*" not in it], host, port):
        return True
    if _is_local_name(host):
        return False
    return is_approved or hosts.is_listed([it for it in entries if "*." in it], host, port)


async def _dial_through(
    proxy: UpstreamProxy, host: str, port: int, is_plain: bool
) -> socket.socket:
    connection = await _dial_proxy(proxy)
    try:
        await proxy.tunnel(connection, host, port)
    except BaseException as error:
        connection.close()
        if not (is_plain and isinstance(error, TunnelRefused)):
            raise
        return proxy.forwarding(await _dial_proxy(proxy), host, port)
    return connection


async def _dial_proxy(proxy: UpstreamProxy) -> socket.socket:
    try:
        async with asyncio.timeout(_RESOLVE_SECONDS):
            *others, last = (await _resolve(proxy.host))[:_MOST_ADDRESSES]
        for address in others:
            with suppress(OSError):
                return await dial(address, proxy.port)
        return await dial(last, proxy.port)
    except OSError as error:
        raise ProxyFailed(f"The upstream proxy is not there ({_why(error)})") from None


async def dial(address: str, port: int, unused: socket.socket | None = None) -> socket.socket:
    connection = unused or socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        connection.setblocking(False)
        async with asyncio.timeout(_CONNECT_SECONDS):
            await asyncio.get_running_loop().sock_connect(connection, (address, port))
    except BaseException:
        connection.close()
        raise
    return connection


def _fixed_address(host: str) -> str | None:
    """The address that `host` stands for, if that is known without resolving it."""
    if host == "localhost":
        return "127.0.0.1"
    return host if hosts.is_address(host) else None


def _refusal(label: str, reason: str) -> Refused:
    words = f"Byline refused the connection to {label}: {reason}."
    if reason == _NOT_APPROVED_AGAIN:
        return Refused(words)
    return Refused(f'{words} The user can list "{label}" under [network] allow in config.toml.')


def _why(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "No answer in time"
    # asyncio words every failure as "Connect call failed".
    return os.strerror(error.errno) if error.errno and error.errno > 0 else describe(error)


class _Questions:
    """Open approval questions. Connections to one host share one, until the last gives up."""

    def __init__(self, ask: Callable[[str], Awaitable[bool]]) -> None:
        self._ask = ask
        self._open: dict[str, asyncio.Future[bool]] = {}
        self._waiting: Counter[str] = Counter()
        self.clock = PausableClock()

    async def ask(self, label: str) -> bool:
        if label not in self._open:
            self._open[label] = asyncio.ensure_future(self._ask(label))
        self._waiting[label] += 1
        try:
            with self.clock.paused():
                return await asyncio.shield(self._open[label])
        finally:
            self._waiting[label] -= 1
            if not self._waiting[label]:
                del self._waiting[label]
                self._open.pop(label).cancel()
