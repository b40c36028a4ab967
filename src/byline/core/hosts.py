"""Lists of hosts, and which addresses a connection may go to."""

import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_NAT64 = IPv6Network("64:ff9b::/96")
_UNICAST = IPv6Network("2000::/3")
_PROTOCOL_USE = IPv4Network("192.0.0.0/24")  # Older Pythons take most of this to be global.


def canonical(host: str) -> str:
    """The one spelling of a name or an address, which is then judged, shown and resolved."""
    with suppress(ValueError):
        if ":" in host and "%" not in host:
            return str(IPv6Address(host.removeprefix("[").removesuffix("]")))
    name = (host if host.isascii() else _punycode(host)).lower().removesuffix(".")
    if len(name) <= 253 and _NAME.fullmatch(name):
        if not _NUMBER.fullmatch(name.rpartition(".")[2]):
            return name
        with suppress(OSError):  # Resolvers read 2130706433 and 0x7f.1 as addresses.
            return socket.inet_ntoa(socket.inet_aton(name))
    raise ValueError(f"{host!r} is not a host name or an IP address")


def _punycode(host: str) -> str:
    from yarl import URL  # Python's own codec follows the rules of 2003, and turns ß into ss.

    with suppress(ValueError):
        return URL.build(host=host).raw_host or ""
    return ""


def split(text: str) -> tuple[str, int | None]:
    """`host:port` as its parts. An IPv6 address needs brackets only if a port follows."""
    found = re.fullmatch(r"\[(.*)\](?::(.*))?", text) or re.fullmatch(r"([^:]*):([^:]*)", text)
    host, port = found.groups() if found else (text, None)
    if port is not None and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise ValueError(f"{port!r} is not a port from 1 to 65535")
    return host, int(port) if port else None


def join(host: str, port: int | None) -> str:
    if port is None:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def label(host: str, port: int) -> str:
    """A destination as it is shown to the user."""
    return join(host, None if port in (80, 443) else port)


def check_entry(text: str) -> str:
    """An entry of a host list in its usual form. Raises ValueError, with the reason."""
    text = text.strip()
    if "://" in text:
        text = urlsplit(text).netloc.rpartition("@")[2]
    host, port = split(text)
    if "/" in host:
        try:
            host = str(ip_network(host))
        except ValueError:
            raise ValueError(
                f"{host!r} is neither a host nor a range of addresses, such as 10.0.0.0/8"
            ) from None
    elif "*" not in host:
        host = canonical(host)
    elif host != "*":
        if not host.startswith("*.") or "*" in host[2:] or is_address(canonical(host[2:])):
            raise ValueError("* stands alone or before a domain, as in *.example.com")
        host = f"*.{canonical(host[2:])}"
    return join(host, port)


def is_address(host: str) -> bool:
    with suppress(ValueError):
        ip_address(host)
        return True
    return False


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ip_address(host).is_loopback)


def bypasses_proxy(host: str, port: int | None, no_proxy: str) -> bool:
    """Whether it is loopback, or among the names, domains and ranges of a `no_proxy` variable."""
    for entry in re.findall(r"[^,\s]+", no_proxy.lower()):
        with suppress(ValueError):
            name, only = split(entry)
            name = name.lstrip("*").strip(".")
            if only not in (None, port):
                continue
            if entry == "*" or (name and f".{host}".endswith(f".{name}")):
                return True
            if ip_address(host) in ip_network(name, strict=False):
                return True
    return is_loopback(host)


def is_listed(entries: Iterable[str], host: str, port: int) -> bool:
    """Whether a canonical `host` is allowed without asking."""
    return any(
        pattern in ("*", host)
        or (pattern.startswith("*.") and host.endswith(pattern[1:]))
        or _holds(pattern, host)
        for pattern in _patterns(entries, port)
    )


def may_reach(entries: Iterable[str], host: str, port: int, address: str) -> bool:
    """Whether `address`, which a canonical `host` resolved to, may be connected to."""
    return _is_public(address) or any(
        pattern == host or _holds(pattern, address) for pattern in _patterns(entries, port)
    )


def lists_addresses(entries: Iterable[str], port: int) -> bool:
    """Whether any entry is an address or a range, which a name might resolve to."""
    return any("/" in it or is_address(it) for it in _patterns(entries, port))


def _patterns(entries: Iterable[str], port: int) -> Iterator[str]:
    for entry in entries:
        with suppress(ValueError):  # A faulty entry allows nothing.
            pattern, only = split(check_entry(entry))
            if only in (None, port):
                yield pattern


def _holds(pattern: str, address: str) -> bool:
    with suppress(ValueError):  # One of them is a name.
        return any(form in ip_network(pattern) for form in (ip_address(address), _inner(address)))
    return False


def _is_public(address: str) -> bool:
    inner = _inner(address)
    usual = inner in _UNICAST if inner.version == 6 else inner not in _PROTOCOL_USE
    return usual and inner.is_global and not inner.is_multicast


def _inner(address: str) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 address stands for, if it does."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv4Address):
        return parsed
    if parsed in _NAT64:
        return IPv4Address(parsed.packed[-4:])
    return parsed.ipv4_mapped or parsed.sixtofour or parsed
