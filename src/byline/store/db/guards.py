"""Guards: what the user has forbidden, which must outlast the store that it was recorded in."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

FORMAT = 1

T = TypeVar("T")


class MarkRow(Struct, frozen=True):
    """A row of `marks`."""

    path: str
    cause: str
    time: str
    inode: str | None
    born: str | None
    above: str


class RevokedToken(Struct, frozen=True):
    """A row of `tokens` that has been revoked."""

    hash: str
    name: str
    first_party: bool
    created: str
    revoked: str
    agent: bool


class KillSwitch(Struct, frozen=True):
    """A switch that is in force, with the time of its entry in `switch_log`."""

    target: str
    reason: str
    time: str


class GrantRow(Struct, frozen=True):
    """A row of `grants`."""

    kind: str
    subject: str
    session: str
    time: str


class Withdrawal(Struct, frozen=True):
    """A row of `consents` that says no."""

    subject: str
    time: str


class Guards(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The contents of guards.json."""

    format: int
    database: str | None = None  # On a server, which database and table they were read from.
    marks: tuple[MarkRow, ...] = ()
    switches: tuple[KillSwitch, ...] = ()
    revoked_tokens: tuple[RevokedToken, ...] = ()
    withdrawn_consents: tuple[Withdrawal, ...] = ()
    revoked_grants: tuple[GrantRow, ...] = ()
    private_sessions: tuple[str, ...] = ()


NO_GUARDS = Guards(format=FORMAT)


def updated(saved: Guards, stored: Guards) -> Guards:
    """The store's guards, and those that it has no row for: an older store may need them."""
    return replace(
        stored,
        withdrawn_consents=_union(saved.withdrawn_consents, stored.withdrawn_consents),
        revoked_grants=_union(saved.revoked_grants, stored.revoked_grants),
        private_sessions=_union(saved.private_sessions, stored.private_sessions),
    )


def combined(newer: Guards, older: Guards) -> Guards:
    """All that either forbids."""
    return replace(
        updated(older, newer),
        database=None,
        marks=_union(newer.marks, older.marks, key=lambda mark: mark.path),
        switches=_union(newer.switches, older.switches, key=lambda switch: switch.target),
        revoked_tokens=_union(newer.revoked_tokens, older.revoked_tokens, key=lambda it: it.hash),
    )


def _union(
    first: Iterable[T], second: Iterable[T], key: Callable[[T], Hashable] = lambda item: item
) -> tuple[T, ...]:
    found: dict[Hashable, T] = {}
    for item in (*first, *second):
        found.setdefault(key(item), item)
    return tuple(found.values())
