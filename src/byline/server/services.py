"""What all the sessions of one process share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from byline.agent.proxy_client import ProxyClient
from byline.agent.runtime import AgentHooks, SessionRuntime
from byline.core.config import Home, Settings, load_settings
from byline.core.errors import UsageError
from byline.core.system.liveness import Liveness
from byline.server.executor import Executor, LocalExecutor
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.records import SessionInfo


class Services:
    """The home, the store, the proxy and the executor of one process."""

    def __init__(
        self, home: Home, store: AsyncStore, liveness: Liveness, proxy: ProxyClient
    ) -> None:
        self.home, self.store, self.liveness, self.proxy = home, store, liveness, proxy
        self.executor: Executor = LocalExecutor(proxy)
        self.is_replica = False  # Whether other daemons may share its store and Temporal.
        self.settings_problem: str | None = None  # Why the last reading of config.toml failed.
        self._settings: Settings | None = None

    def settings(self) -> Settings:
        """After a broken edit the old ones stay, as they do in the proxy, which reports it."""
        try:
            self._settings, self.settings_problem = load_settings(self.home.config), None
        except UsageError as error:
            self.settings_problem = str(error)
            if self._settings is None:
                raise
        return self._settings

    def runtime(
        self, root: str, workspace: str, private: bool, hooks: AgentHooks
    ) -> SessionRuntime:
        shared = self.home, self.store, self.liveness
        return SessionRuntime(*shared, root, Path(workspace), private, hooks)

    def is_running(self, info: SessionInfo) -> bool:
        """In any process. This and `has_holder` may read the store."""
        return self.executor.is_running_unheld(info) or self.has_holder(info)

    def has_holder(self, info: SessionInfo) -> bool:
        return info.holder is not None and self.liveness.is_alive(info.holder)


@contextmanager
def open_services(home: Home, proxy: ProxyClient, role: str = "") -> Iterator[Services]:
    with (
        Database(home.store) as database,
        database.liveness(home.run, role) as liveness,
        AsyncStore(database) as store,
    ):
        yield Services(home, store, liveness, proxy)
