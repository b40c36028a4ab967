"""Sessions, and the tree that they form with their subagents."""

import secrets
from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, insert, select, update

from byline.core.conversation import timestamp
from byline.core.errors import NotFound, UsageError
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.locks import of_session
from byline.store.db.tables import sessions

LONGEST_TITLE = 200


class SessionInfo(Struct, frozen=True):
    """A session's row: everything but its transcript."""

    id: str
    workspace: str
    title: str
    created: str
    updated: str
    parent: str | None
    private: bool
    schedule: str | None
    length: int
    sandbox: str
    active: str | None
    holder: str | None
    rollout: str | None


class Heading(NamedTuple):
    """What a search shows of a session."""

    id: str
    title: str
    private: int
    parent: str | None
    updated: str


def headings(driver: Driver) -> list[Heading]:
    """The most recently used first, and no rollouts."""
    rows = driver.run(
        "SELECT id, title, private, parent, updated FROM sessions WHERE rollout IS NULL "
        "ORDER BY updated DESC"
    )
    return [*map(Heading._make, rows)]


def list_sessions(database: Database, workspace: str | None = None) -> list[SessionInfo]:
    """The most recently used last."""
    return _select(database, *([sessions.c.workspace == workspace] if workspace else []))


def recent_sessions(database: Database, most: int) -> list[SessionInfo]:
    """The most recently used first, and no subagents or rollouts."""
    own = select(sessions.c.id).filter_by(parent=None, rollout=None)
    latest = own.order_by(sessions.c.updated.desc()).limit(most)
    return _select(database, sessions.c.id.in_(latest))[::-1]


def active_sessions(database: Database) -> list[SessionInfo]:
    return _select(database, sessions.c.active.is_not(None))


def find_session(database: Database, prefix: str) -> SessionInfo:
    found = _select(database, sessions.c.id.startswith(prefix.lower(), autoescape=True))
    if not found:
        raise NotFound(f"There is no session {prefix!r}. See `byline sessions`.")
    if len(found) > 1:
        raise UsageError(f"{len(found)} sessions start with {prefix!r}. See `byline sessions`.")
    return found[0]


def family_of(database: Database, session: str) -> list[str]:
    """The session, its subagents, theirs and so on."""
    tree = select(sessions.c.id).where(sessions.c.id == session).cte(recursive=True)
    tree = tree.union_all(select(sessions.c.id).where(sessions.c.parent == tree.c.id))
    with database.read() as connection:
        return list(connection.scalars(select(tree.c.id)))


def workspaces(database: Database) -> list[str]:
    with database.read() as connection:
        lasting = select(sessions.c.workspace).filter_by(rollout=None)
        return list(connection.scalars(lasting.distinct()))


def parent_and_privacy(driver: Driver, session: str | None) -> tuple[str | None, bool]:
    """Its parent, and whether it is private. One that is not there is taken to be."""
    for parent, private in driver.run("SELECT parent, private FROM sessions WHERE id = ?", session):
        return parent, bool(private)
    return None, True


def groups_by_session(driver: Driver) -> Iterator[tuple[str, str | None]]:
    """Every session with its rollout's group, the oldest first."""
    return driver.stream("SELECT id, rollout FROM sessions ORDER BY created")


def titles(driver: Driver, among: Collection[str]) -> dict[str, str]:
    return dict(driver.run_in("SELECT id, title FROM sessions WHERE id IN", among))


def lineage(driver: Driver, session: str | None) -> list[str]:
    """From its first ancestor down to itself."""
    found: list[str] = []
    while session:
        found.insert(0, session)
        session = parent_and_privacy(driver, session)[0]
    return found


def descendants(driver: Driver, session: str) -> Iterator[str]:
    """Its subagents, theirs and so on."""
    for (child,) in driver.run("SELECT id FROM sessions WHERE parent = ?", session):
        yield child
        yield from descendants(driver, child)


def root_of(database: Database, info: SessionInfo) -> str:
    """The session itself, or for a subagent its first ancestor."""
    return database.query(lineage, info.parent)[0] if info.parent else info.id


def new_id() -> str:
    return secrets.token_hex(6)


def title_of(task: str) -> str:
    return " ".join(task.split())[:60]


def rename(database: Database, session: str, title: str) -> None:
    """A title is one line, so any run of white space becomes a space."""
    title = " ".join(title.replace("\0", " ").encode(errors="replace").decode().split())
    if not title:
        raise UsageError("A title cannot be empty.")
    if len(title) > LONGEST_TITLE:
        raise UsageError(f"A title can have {LONGEST_TITLE} characters, and that has {len(title)}.")
    with database.write(of_session(session)) as connection:
        set_fields(connection, session, title=title)


def set_first_title(connection: Connection, session: str, title: str) -> None:
    """Never over one that the user has given meanwhile."""
    connection.execute(update(sessions).filter_by(id=session, title="").values(title=title))


def add_session(
    connection: Connection, session: str, workspace: str, title: str, **more: object
) -> None:
    now = timestamp()
    row = {"id": session, "workspace": workspace, "title": title, "created": now, "updated": now}
    connection.execute(insert(sessions).values(length=0, **row, **more))


def set_fields(connection: Connection, *among: str, **fields: object) -> None:
    connection.execute(update(sessions).where(sessions.c.id.in_(among)).values(**fields))


def deactivate(connection: Connection, session: str) -> bool:
    """Records that its turn is over. False if that was known already."""
    active = update(sessions).where(sessions.c.id == session, sessions.c.active.is_not(None))
    return bool(connection.execute(active.values(active=None)).rowcount)


def is_private(connection: Connection, session: str) -> bool:
    return bool(connection.scalar(select(sessions.c.private).filter_by(id=session)))


def make_private(database: Database, session: str) -> None:
    family = family_of(database, session)
    with database.write_guards() as connection:
        set_fields(connection, *family, private=True)


def _select(database: Database, *conditions: ColumnElement[bool]) -> list[SessionInfo]:
    query = select(sessions).where(*conditions).order_by(sessions.c.updated)
    with database.read() as connection:
        return [
            msgspec.convert(r, SessionInfo, from_attributes=True) for r in connection.execute(query)
        ]
