"""Reading the guards from the store's tables, and putting back those that it has lost."""

import os

from msgspec.structs import astuple, replace

from byline.llm.training_policy.consent import of_session
from byline.store.db.driver import Driver
from byline.store.db.guards import (
    FORMAT,
    NO_GUARDS,
    GrantRow,
    Guards,
    KillSwitch,
    MarkRow,
    RevokedToken,
    Withdrawal,
)

_MARKS = "SELECT path, cause, time, inode, born, above FROM marks ORDER BY path"
_REVOKED = """
SELECT hash, name, first_party, created, revoked, agent FROM tokens
WHERE revoked IS NOT NULL ORDER BY hash"""
_SWITCHES = """
SELECT s.target, s.reason, coalesce(
    (SELECT l.time FROM switch_log l WHERE l.target = s.target ORDER BY l.id DESC LIMIT 1), '')
FROM switches s ORDER BY s.target"""
_WITHDRAWN = "SELECT subject, time FROM consents WHERE NOT granted ORDER BY subject, time"
_REVOKE = """
INSERT INTO tokens (hash, name, first_party, created, revoked, agent) VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT (hash) DO UPDATE SET revoked = excluded.revoked"""


def read_guards(driver: Driver) -> Guards:
    run = driver.run
    tokens = (
        RevokedToken(digest, name, bool(first_party), created, revoked, bool(agent))
        for digest, name, first_party, created, revoked, agent in run(_REVOKED)
    )
    return Guards(
        format=FORMAT,
        database=run(query)[0][0] if (query := driver.kind.identity_query) else None,
        marks=tuple(MarkRow(os.fsdecode(path), *rest) for path, *rest in run(_MARKS)),
        switches=tuple(KillSwitch(*row) for row in run(_SWITCHES)),
        revoked_tokens=tuple(tokens),
        withdrawn_consents=tuple(Withdrawal(*row) for row in run(_WITHDRAWN)),
        private_sessions=tuple(
            session for (session,) in run("SELECT id FROM sessions WHERE private ORDER BY id")
        ),
    )


def read_grants(driver: Driver) -> list[GrantRow]:
    query = "SELECT kind, subject, session, time FROM grants"
    return [GrantRow(*row) for row in driver.run(query)]


def find_lost(driver: Driver, saved: Guards, stored: Guards) -> Guards:
    """Those of `saved` that the store lacks, and that nobody has lifted."""
    marked = {mark.path for mark in stored.marks}
    marks = tuple(mark for mark in saved.marks if mark.path not in marked)
    if stored.database is not None and stored.database == saved.database:
        marks = ()  # It is the same table on the same server, so another host has unmarked them.
    off = {switch.target for switch in stored.switches}
    revoked = {token.hash for token in stored.revoked_tokens}
    withdrawn = set(stored.withdrawn_consents)
    granted = set(read_grants(driver)) if saved.revoked_grants else set()
    not_private = set(saved.private_sessions) - set(stored.private_sessions)
    return replace(
        NO_GUARDS,
        marks=marks,
        switches=tuple(
            it for it in saved.switches if it.target not in off and not _was_revived(driver, it)
        ),
        revoked_tokens=tuple(it for it in saved.revoked_tokens if it.hash not in revoked),
        withdrawn_consents=tuple(
            it
            for it in saved.withdrawn_consents
            if it not in withdrawn and not _is_of_a_missing_session(driver, it)
        ),
        revoked_grants=tuple(it for it in saved.revoked_grants if it in granted),
        private_sessions=tuple(
            it for (it,) in driver.run_in("SELECT id FROM sessions WHERE id IN", not_private)
        ),
    )


def put_back(driver: Driver, lost: Guards) -> None:
    """Within a transaction."""
    run = driver.run
    for mark in lost.marks:
        statement = (
            "INSERT INTO marks (path, cause, time, inode, born, above) VALUES (?, ?, ?, ?, ?, ?)"
        )
        run(statement, os.fsencode(mark.path), *astuple(mark)[1:])
    for switch in lost.switches:
        run("INSERT INTO switches (target, reason) VALUES (?, ?)", switch.target, switch.reason)
        statement = "INSERT INTO switch_log (target, reason, time, action) VALUES (?, ?, ?, 'kill')"
        run(statement, *astuple(switch))
    for token in lost.revoked_tokens:
        run(_REVOKE, *astuple(token))
        run("DELETE FROM custody WHERE token = ?", token.hash)
    for withdrawal in lost.withdrawn_consents:
        statement = "INSERT INTO consents (subject, time, granted) VALUES (?, ?, FALSE)"
        run(f"{statement} ON CONFLICT DO NOTHING", *astuple(withdrawal))
    for grant in lost.revoked_grants:
        statement = "DELETE FROM grants WHERE kind = ? AND subject = ? AND session = ? AND time = ?"
        run(statement, *astuple(grant))
    driver.run_in("UPDATE sessions SET private = TRUE WHERE id IN", lost.private_sessions)


def _was_revived(driver: Driver, switch: KillSwitch) -> bool:
    """A store that has the kill in its log, and not the switch, has seen it lifted."""
    query = "SELECT 1 FROM switch_log WHERE target = ? AND time = ? AND action = 'kill'"
    return bool(driver.run(query, switch.target, switch.time))


def _is_of_a_missing_session(driver: Driver, withdrawal: Withdrawal) -> bool:
    session = withdrawal.subject.removeprefix(of_session(""))
    if session == withdrawal.subject:
        return False
    return not driver.run("SELECT 1 FROM sessions WHERE id = ?", session)
