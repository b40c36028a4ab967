"""A workspace as an ordinary session would see it, for commands that list what it offers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from byline.core.config import Home, Settings, load_settings
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import say

if TYPE_CHECKING:
    from byline.sandbox.privacy import PrivacyGuard


@contextmanager
def open_workspace(workspace: Path | None) -> Iterator[tuple[Home, Settings, "PrivacyGuard"]]:
    from byline.agent.runtime import privacy_guard_for

    home = Home.locate()
    settings, folder = load_settings(home.config), real(workspace or Path.cwd())
    with open_store(home) as database:
        yield home, settings, privacy_guard_for(home, database, settings, folder, False, say)
