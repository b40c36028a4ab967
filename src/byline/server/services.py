"""What all the sessions of one process share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from byline.agent.proxy_client import ProxyClient
from byline.core.config import Home, Settings, load_settings
from byline.core.errors import UsageError
from byline.core.system.liveness import Liveness
from byline.store import Database
from byline.store.sessions.records import SessionInfo

if TYPE_CHECKING:
    from byline.server.temporal.dispatch import Dispatcher


@dataclass
class Services:
    home: Home
    database: Database
    liveness: Liveness
    proxy: ProxyClient
    workers: "Dispatcher | None" = None  # If set, they run the turns.
    _settings: Settings | None = None

    def settings(self) -> Settings:
        """After a broken edit the old ones stay, as they do in the proxy, which reports it."""
        try:
            self._settings = load_settings(self.home.config)
        except UsageError:
            if self._settings is None:
                raise
        return self._settings

    def is_held(self, info: SessionInfo) -> bool:
        # Workers let go of a session between its steps.
        return (self.workers is not None and info.active is not None) or self.has_holder(info)

    def has_holder(self, info: SessionInfo) -> bool:
        return info.holder is not None and self.liveness.is_alive(info.holder)
