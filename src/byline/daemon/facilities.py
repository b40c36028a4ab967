"""What all the sessions of one process share."""

from dataclasses import dataclass

from byline.agent.client import ProxyClient
from byline.config import Home, Settings, load_settings
from byline.errors import UsageError
from byline.store import Database
from byline.store.sessions import SessionInfo
from byline.system.presence import Presence


@dataclass
class Facilities:
    home: Home
    database: Database
    presence: Presence
    proxy: ProxyClient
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
        return info.holder is not None and self.presence.is_alive(info.holder)
