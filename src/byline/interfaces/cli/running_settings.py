"""The settings that a running proxy uses: the last good ones, if config.toml is broken."""

from byline.core.config import Home, Settings, load_settings
from byline.core.errors import UsageError
from byline.interfaces.cli.terminal.output import warn
from byline.store import Database
from byline.store.ledger import policies


def settings_in_force(home: Home, database: Database) -> Settings:
    try:
        return load_settings(home.config)
    except UsageError as error:
        if (settings := database.query(policies.last_used)) is None:
            raise
        warn(f"{error}\nSo this goes by the settings of the latest call, as a running proxy does.")
        return settings
