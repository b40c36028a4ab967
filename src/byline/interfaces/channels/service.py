"""Running the channels of config.toml in the daemon, each by itself."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from byline.core.config.channels import ChannelSettings
from byline.core.errors import BylineError, describe
from byline.interfaces.channels import adapters
from byline.interfaces.channels.announcing import keep_announcing
from byline.interfaces.channels.channel import Channel
from byline.interfaces.channels.conversation import keep_handling
from byline.interfaces.channels.delivery import keep_delivering
from byline.interfaces.channels.receiving import keep_receiving
from byline.interfaces.channels.secrets import ChannelSecrets, read_secrets
from byline.server.sessions.manager import SessionManager
from byline.store import StoreError
from byline.store.channels import state

_TICK_SECONDS = 0.5
_AFTER_A_FAULT_SECONDS = 5

log = logging.getLogger(__name__)


class _Setup(NamedTuple):
    settings: ChannelSettings
    secrets: ChannelSecrets | str  # Or why they cannot be read.


@asynccontextmanager
async def serving(manager: SessionManager) -> AsyncIterator[None]:
    supervisor = _Supervisor(manager)
    await supervisor.follow_settings()  # Before any turn can end.
    task = asyncio.create_task(supervisor.keep_following())
    try:
        yield
    finally:
        await _stop(task)
        await supervisor.close()


class _Supervisor:
    def __init__(self, manager: SessionManager) -> None:
        self._manager, self._store = manager, manager.store
        self._running: dict[str, tuple[_Setup, asyncio.Task[None]]] = {}
        # The latest notification when the settings were last read. A channel that has appeared
        # since is told of what came after it.
        self._latest: int | None = None

    async def keep_following(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            with suppress(BylineError, OSError):  # The scheduler logs the store's faults.
                await self.follow_settings()

    async def follow_settings(self) -> None:
        latest = await self._store.read(state.latest_notification)
        wanted = await asyncio.to_thread(self._wanted)
        if self._latest is None or self._running.keys() - wanted.keys():
            await self._store.write(state.suspend_others, list(wanted))
        for name, (setup, task) in list(self._running.items()):
            is_removed = not (await self._store.read(state.state_of, name)).holder
            if wanted.get(name) != setup or is_removed:
                await _stop(task)
                del self._running[name]
        for name in wanted.keys() - self._running.keys():
            await self._store.write(state.register, name, wanted[name].settings.kind, self._latest)
            if await self._store.write(state.claim, self._manager.services.liveness, name):
                work = self._run(name, wanted[name])
                self._running[name] = wanted[name], asyncio.create_task(work)
        self._latest = latest

    async def close(self) -> None:
        await asyncio.gather(*(_stop(task) for _, task in self._running.values()))

    def _wanted(self) -> dict[str, _Setup]:
        services, wanted = self._manager.services, {}
        for name, settings in services.settings().channels.items():
            try:
                wanted[name] = _Setup(settings, read_secrets(services.home, name, settings))
            except (BylineError, OSError) as error:
                wanted[name] = _Setup(settings, describe(error))
        return wanted

    async def _run(self, name: str, setup: _Setup) -> None:
        try:
            channel = self._open(name, setup)
        except BylineError as error:  # Only a change to its setup can help.
            log.warning("Channel %s cannot start. %s", name, error)
            await self._store.write(state.change_state, name, receive_problem=str(error))
            return
        duties = [partial(keep_announcing, channel), partial(keep_delivering, channel)]
        if chat := channel.chat:
            duties += [
                partial(keep_receiving, channel, chat),
                partial(keep_handling, channel, chat),
            ]
        else:
            channel.connected.set()
        async with aclosing(channel.sender), asyncio.TaskGroup() as group:
            with suppress(StoreError):
                await channel.change(receive_problem=None)
            for duty in duties:
                group.create_task(_despite_faults(channel, duty))

    def _open(self, name: str, setup: _Setup) -> Channel:
        if isinstance(setup.secrets, str):
            raise BylineError(setup.secrets)
        home = self._manager.services.home
        context = adapters.context_for(home, self._store, name, setup.settings, setup.secrets)
        chat = adapters.chat_adapter(context) if setup.settings.is_two_way else None
        return Channel(name, setup.settings, self._manager, chat or adapters.sender(context), chat)


async def _despite_faults(channel: Channel, duty: Callable[[], Awaitable[None]]) -> None:
    """Its work is in the store, so it can begin again."""
    while True:
        try:
            await duty()
        except StoreError as error:
            log.warning("Channel %s: %s", channel.name, error)
        except Exception as error:
            log.exception("Channel %s met a fault.", channel.name)
            with suppress(StoreError):
                problem = f"Byline met a fault of its own ({type(error).__name__})."
                await channel.change(send_problem=problem, listening=False)
        await asyncio.sleep(_AFTER_A_FAULT_SECONDS)


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
