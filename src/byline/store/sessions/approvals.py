"""Questions for the user, where any process can list and answer them."""

from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, insert, select, update

from byline.core.conversation import timestamp
from byline.core.conversation.approval import WITHDRAWN, Approval, ApprovalDecision
from byline.core.conversation.forms import check_decision
from byline.core.errors import NotFound, UsageError
from byline.core.system.liveness import Liveness
from byline.store.access.grants import add_grant
from byline.store.db.database import Database
from byline.store.db.tables import approvals

_UNDECIDED = approvals.c.decision.is_(None)


class OpenApproval(NamedTuple):
    """A question that awaits its answer."""

    root: str
    approval: Approval
    process: str | None


def add_approval(
    connection: Connection, root: str, approval: Approval, process: str | None = None
) -> None:
    row = {"id": approval.id, "root": root, "process": process, "request": _json(approval)}
    connection.execute(insert(approvals).values(row))


def open_approvals(
    database: Database, liveness: Liveness, root: str | None = None
) -> list[OpenApproval]:
    """The oldest first."""
    with database.read() as connection:
        found = _undecided(connection, **({"root": root} if root else {}))
    return [it for it in found if _stands(it, liveness)]


def find_approval(database: Database, approval: str) -> Approval | None:
    """Whether or not it is still open."""
    with database.read() as connection:
        stored = connection.scalar(select(approvals.c.request).filter_by(id=approval))
    return msgspec.json.decode(stored, type=Approval) if stored else None


def decision_on(database: Database, approval: str) -> ApprovalDecision | None:
    with database.read() as connection:
        stored = connection.scalar(select(approvals.c.decision).filter_by(id=approval))
    return msgspec.json.decode(stored, type=ApprovalDecision) if stored else None


def answer(
    database: Database, liveness: Liveness, approval: str, decision: ApprovalDecision
) -> str:
    """The user's answer, of which only the first counts. Returns the session that was asking."""
    with database.write() as connection:
        repeated = select(approvals.c.root).filter_by(id=approval, decision=_json(decision))
        if asker := connection.scalar(repeated):  # A double click, or a request sent again.
            return str(asker)
        found = _undecided(connection, id=approval)
        if not found or not _stands(found[0], liveness):
            raise NotFound("No such approval is waiting. It may have been answered or withdrawn.")
        root, asked, _ = found[0]
        if decision.answer not in asked.answers:
            raise UsageError(f"The answer must be one of: {', '.join(asked.answers)}.")
        check_decision(asked, decision)
        _close(connection, decision, id=approval)
        if decision.answer in ("session", "always"):
            scope = root if decision.answer == "session" else None
            add_grant(connection, asked.kind, asked.subject, scope)
            for other in _undecided(connection, **({"root": scope} if scope else {})):
                if (other.approval.kind, other.approval.subject) == (asked.kind, asked.subject):
                    _close(connection, decision, id=other.approval.id)
    return root


def close_unanswered(database: Database, approval: str, decision: ApprovalDecision) -> None:
    """Does nothing if an answer came first."""
    with database.write() as connection:
        _close(connection, decision, id=approval)


def withdraw_all(connection: Connection, root: str) -> None:
    """At the end of a turn. A background process may go on waiting for its own answer."""
    _close(connection, WITHDRAWN, root=root, process=None)


def _stands(question: OpenApproval, liveness: Liveness) -> bool:
    if question.approval.expires <= timestamp():
        return False
    return not question.process or liveness.is_alive(question.process)


def _undecided(connection: Connection, **only: str) -> list[OpenApproval]:
    found = [
        OpenApproval(row.root, msgspec.json.decode(row.request, type=Approval), row.process)
        for row in connection.execute(select(approvals).where(_UNDECIDED).filter_by(**only))
    ]
    return sorted(found, key=lambda it: it.approval.requested)


def _close(connection: Connection, decision: ApprovalDecision, **only: str | None) -> None:
    undecided = update(approvals).where(_UNDECIDED).filter_by(**only)
    connection.execute(undecided.values(decision=_json(decision)))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
