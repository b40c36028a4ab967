"""Opening the daemon to other devices, closing it again, and cutting off those that are revoked."""

import asyncio
import errno
import ipaddress
import logging
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from msgspec.structs import asdict

from byline.core.config import Home
from byline.core.config.devices import DeviceSettings, host_and_port, https_origin
from byline.core.config.load import change_settings
from byline.core.errors import BylineError, describe
from byline.server.devices import tls
from byline.server.devices.address import network_host, publish
from byline.server.devices.authority import Authority
from byline.server.devices.registry import Device, DeviceRegistry

_REVOKED_SECONDS = 0.2  # How soon another process's revoking is noticed.
_SETTINGS_SECONDS = 5

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Plan:
    """What some settings come to. Making one changes nothing that is being served."""

    settings: DeviceSettings
    host: str | None = None  # The name in the certificate.
    context: ssl.SSLContext | None = None
    authority: Authority | None = None


class DeviceAccess:
    """The daemon's TLS listener or public address, and its devices' open requests."""

    def __init__(self, home: Home, port: int, options: DeviceSettings | None) -> None:
        self.registry = DeviceRegistry(home)
        self.port = port  # On loopback, for the user's proxy.
        self.options = options  # The command's, which take the place of the settings.
        self.address: str | None = None
        self.problem: str | None = None  # Why the settings are not in force.
        self._changing = asyncio.Lock()
        self._home, self._plan = home, _Plan(DeviceSettings())
        self._runner: web.AppRunner | None = None
        self._site: web.SockSite | None = None
        self._open: dict[asyncio.Task[object], tuple[str, asyncio.Transport]] = {}

    @property
    def settings(self) -> DeviceSettings:
        """Those in force."""
        return self._plan.settings

    @property
    def authority(self) -> Authority | None:
        return self._plan.authority

    async def start(self, runner: web.AppRunner, settings: DeviceSettings) -> None:
        """Settings that fail leave the daemon running, since its page is where to mend them."""
        self._runner = runner
        self.withdraw()
        await (self._apply(self.options) if self.options else self._follow(settings))

    def withdraw(self) -> None:
        publish(self._home, None)

    async def change(self, settings: DeviceSettings) -> None:
        """Puts them in force, and only then in config.toml. If either fails, nothing changes."""
        changes = {("devices", name): value for name, value in asdict(settings).items()}
        asking = asyncio.current_task()

        async def change() -> None:
            async with self._changing:
                before = self.settings
                await self._apply(settings, asking)
                try:
                    await asyncio.to_thread(change_settings, self._home.config, changes)
                except (BylineError, OSError):
                    await self._apply(before, asking)
                    raise

        await asyncio.shield(change())  # Whole, even if the one who asked hangs up.

    async def keep_going(self, settings: Callable[[], DeviceSettings]) -> None:
        await asyncio.gather(self._keep_current(settings), self._keep_cutting_revoked())

    async def _apply(self, settings: DeviceSettings, spared: object = None) -> None:
        before = self._plan
        if settings != before.settings or self._host(settings) != before.host:
            plan = await asyncio.to_thread(self._make_plan, settings)
            try:
                await self._serve(plan)
            except BylineError:
                await self._serve(before)
                raise
            self._cut(lambda _: True, spared)
        self.problem = None

    async def _keep_current(self, settings: Callable[[], DeviceSettings]) -> None:
        """Follows edits of config.toml, and this machine's moves between networks."""
        while True:
            await asyncio.sleep(_SETTINGS_SECONDS)
            async with self._changing:
                await self._follow(self.options or await asyncio.to_thread(settings))

    async def _keep_cutting_revoked(self) -> None:
        while True:
            await asyncio.sleep(_REVOKED_SECONDS)
            if self._open:
                await self.cut_revoked()

    async def cut_revoked(self) -> None:
        asking = {device for device, _ in self._open.values()}
        with suppress(BylineError, OSError):  # If the list is unreadable, nobody is on it.
            asking -= {it.id for it in await asyncio.to_thread(self.registry.devices)}
        self._cut(asking.__contains__, asyncio.current_task())

    async def admit(self, request: web.Request, credential: str) -> Device | None:
        """The device that has this credential. Revoking it will end the request."""
        try:
            device = await asyncio.to_thread(self.registry.find, credential)
        except (BylineError, OSError):  # The Devices page says why.
            return None
        if device and (task := asyncio.current_task()) and request.transport:
            # The task outlasts the handler, for as long as a file is being sent.
            self._open[task] = device.id, request.transport
            task.add_done_callback(lambda done: self._open.pop(done, None))
        if device and device.is_last_seen_stale:
            with suppress(OSError):  # A full disk must not lock the user out.
                await asyncio.to_thread(self.registry.mark_seen, device.id)
        return device

    def spare_this_request(self) -> None:
        """A device that signs itself out must still get its answer."""
        if task := asyncio.current_task():
            self._open.pop(task, None)

    def public_origin(self, request: web.Request) -> str | None:
        """If the request is from another device. `X-Forwarded-*` has no say: anyone can send it."""
        origin = f"https://{request.host.lower().removesuffix(':443')}"
        return origin if request.secure or origin == self.settings.address else None

    def is_shut_out(self, request: web.Request) -> bool:
        """A connection can outlast the listener that took it."""
        return request.secure and not self.settings.listen

    def _cut(self, is_ended: Callable[[str], bool], spared: object) -> None:
        for task, (device, transport) in list(self._open.items()):
            if is_ended(device) and task is not spared:
                transport.abort()

    async def _follow(self, settings: DeviceSettings) -> None:
        try:
            await self._apply(settings)
        except (BylineError, OSError) as error:
            if (problem := describe(error)) != self.problem:
                _log.warning("The settings for other devices are not in force. %s", problem)
            self.problem = problem

    def _host(self, settings: DeviceSettings) -> str | None:
        if not settings.listen:
            return None
        if settings.address:
            return urlsplit(settings.address).hostname
        if settings.certificate and (named := tls.host_in(Path(settings.certificate))):
            return named
        host, _ = host_and_port(settings.listen)
        return network_host() if ipaddress.ip_address(host).is_unspecified else host

    def _make_plan(self, settings: DeviceSettings) -> _Plan:
        if not (host := self._host(settings)):
            return _Plan(settings)
        if settings.certificate:
            files = Path(settings.certificate), Path(settings.key or settings.certificate)
            return _Plan(settings, host, tls.renewing_context(lambda: files))
        authority = Authority(self._home.devices, host)
        context = tls.renewing_context(lambda: (path := authority.server_file(), path))
        return _Plan(settings, host, context, authority)

    async def _serve(self, plan: _Plan) -> None:
        if self._site:
            await self._site.stop()
        self._site, self._plan, self.address = None, _Plan(DeviceSettings()), None
        address = plan.settings.address
        if plan.settings.listen:
            assert self._runner and plan.host
            listener = _bind(*host_and_port(plan.settings.listen))
            self._site = web.SockSite(self._runner, listener, ssl_context=plan.context)
            await self._site.start()
            address = address or https_origin(plan.host, listener.getsockname()[1])
        self._plan, self.address = plan, address
        publish(self._home, address)


ACCESS = web.AppKey("device_access", DeviceAccess)


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except ValueError:
        cause = "this computer has no IPv6"
    except OSError as error:
        cause = {
            errno.EADDRINUSE: "something is listening there already",
            errno.EADDRNOTAVAIL: "that is not an address of this computer",
        }.get(error.errno or 0, os.strerror(error.errno or 0).lower())
    raise BylineError(f"Cannot listen on port {port} of {host}: {cause}.")
