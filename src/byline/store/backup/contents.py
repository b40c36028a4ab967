"""Which of a home's entries belong in a backup."""

from pathlib import Path

from byline.core.config import Home

# A restore puts one of these in the place of the other, so they go aside together.
_STORE_SUFFIXES = ("", "-wal", "-shm", "-journal", ".copied")


def store_files(home: Home) -> list[Path]:
    return [home.root / f"{home.database.name}{suffix}" for suffix in _STORE_SUFFIXES]


def is_backed_up(home: Home, name: str) -> bool:
    """For an entry at the top of the home. One that Byline does not know is the user's, so yes.

    The store and the guards are not copied as they lie. The rest is of this machine and moment.
    """
    local = (home.guards, home.clock, home.run, home.claims, home.restoring, home.replaced)
    if name in {path.name for path in local}:
        return False
    if name.startswith((home.database.name, home.log.name, ".")):
        return False
    return not name.endswith((".lock", ".open"))
