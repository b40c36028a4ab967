"""The settings by which a running proxy goes, which a broken edit does not change."""

from byline.core.config import Home, Settings, load_settings
from byline.core.errors import UsageError
from byline.interfaces.cli.terminal.output import warn
from byline.store.db.driver import Driver
from byline.store.ledger import policies


def settings_in_force(home: Home, driver: Driver) -> Settings:
    try:
        return load_settings(home.config)
    except UsageError as error:
        if (settings := policies.last_used(driver)) is None:
            raise
        warn(f"{error}\nSo this goes by the settings of the latest call, as a running proxy does.")
        return settings
