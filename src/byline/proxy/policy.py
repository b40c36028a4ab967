"""The settings in force, which follow config.toml as it is edited."""

import os
import time
from pathlib import Path

from byline.core.config import DISABLE, Settings, load_settings
from byline.core.errors import BylineError, describe
from byline.llm.routing import resolve
from byline.llm.routing.switches import disabled_by
from byline.proxy.logs import report

_TICK_SECONDS = 0.05  # File times are coarse, so an edit this soon after another can look the same.
_SETTLE_SECONDS = 1


class Policy:
    """The settings in force. It reloads config.toml, and keeps the last version that was valid."""

    def __init__(self, path: Path) -> None:
        self.problem: str | None = None  # Why the file is not in force, if it is not.
        self.disabled: dict[str, str] = {}
        self.recorded: str | None = None  # The version that the store is known to have.
        self._path = path
        self._settings: Settings | None = None
        self._seen: object = ()
        self._empty_since: float | None = None

    def current(self) -> Settings:
        """Raises only if the file has never been right."""
        try:
            status = os.stat(self._path)
            mark = (status.st_ino, status.st_size, status.st_ctime_ns)
            size, age = status.st_size, time.time() - status.st_ctime
        except OSError:
            mark, size, age = None, 0, _SETTLE_SECONDS
        if mark != self._seen and self._has_settled(size):
            self._load()
            self._seen = () if 0 <= age < _TICK_SECONDS else mark
        if self._settings is None:
            raise BylineError(self.problem)
        return self._settings

    def _has_settled(self, size: int) -> bool:
        """An editor may empty or remove the file while it saves, which would lift every limit."""
        if size or self._settings is None:
            self._empty_since = None
            return True
        self._empty_since = self._empty_since or time.monotonic()
        return time.monotonic() - self._empty_since > _SETTLE_SECONDS

    def _load(self) -> None:
        try:
            settings = load_settings(self._path)
            for name in (*settings.routes, *self._names_to_check(settings)):
                _check_name(name, settings)
            disabled = disabled_by(os.environ.get(DISABLE, ""), settings)
        except (BylineError, OSError) as error:
            if self._settings and describe(error) != self.problem:
                report("settings_rejected", problem=describe(error), policy=self._settings.version)
            self.problem = describe(error)
            return
        if self._settings and (self.problem or settings.version != self._settings.version):
            report("settings_applied", policy=settings.version)
        self._settings, self.disabled, self.problem = settings, disabled, None

    def _names_to_check(self, settings: Settings) -> list[str]:
        """An edit must leave no name pointing nowhere. At the start, only calls to one fail."""
        if self._settings is None or self._settings.version == settings.version:
            return []
        return [*settings.aliases, *filter(None, [settings.default])]


def _check_name(name: str, settings: Settings) -> None:
    try:
        resolve(name, settings)
    except BylineError as error:
        said = str(error)
        raise BylineError(said if "config.toml" in said else f"config.toml: {said}") from None
