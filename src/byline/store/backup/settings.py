"""What a restore does to config.toml, which holds guards too."""

import tomllib
from pathlib import Path
from typing import Any

from byline.core.config import Home, load_settings
from byline.core.config.load import change_settings
from byline.core.config.store import server_in
from byline.core.errors import UsageError
from byline.core.system.files import decode_text


def adapt_settings(home: Home, staged: Home) -> list[str]:
    """Edits the staged file. Returns what the user must agree to before it is used."""
    try:
        restored = load_settings(staged.config)
    except UsageError as error:
        problem = str(error).replace(str(staged.config), "The backup's config.toml")
        return [f"{problem} It comes back as it is, with its own database and [privacy] paths."]
    if server_in(staged.config):  # That server has not gone back, and the backup has the store.
        change_settings(staged.config, {("database",): None})
    if not home.config.exists():
        return []
    try:
        current = load_settings(home.config)
    except UsageError:
        return ["Today's config.toml cannot be read, so its [privacy] paths cannot be kept."]
    paths = tuple(dict.fromkeys((*restored.privacy.paths, *current.privacy.paths)))
    if set(paths) != set(restored.privacy.paths):
        change_settings(staged.config, {("privacy", "paths"): list(paths)})
    concerns = []
    if server_in(home.config):
        concerns.append("This home will leave PostgreSQL for byline.db. The server is not changed.")
    if names := _differences(home.config, staged.config):
        concerns.append(f"These settings go back to the backup's: {', '.join(names)}.")
    return concerns


def _differences(current: Path, restored: Path) -> list[str]:
    """As they are written, since loading takes relative paths from each file's own folder."""
    one, other = _as_written(current), _as_written(restored)
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


def _as_written(path: Path) -> dict[str, Any]:
    """Without what a restore sees to itself."""
    text = decode_text(path.read_bytes()) if path.exists() else ""
    settings = {name.lower(): value for name, value in tomllib.loads(text).items()}
    settings.pop("database", None)
    settings["privacy.model"] = settings.pop("privacy", {}).get("model")
    return settings
