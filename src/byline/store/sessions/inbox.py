"""The inbox as the user reads it: what is unread, and what became of each question."""

from collections.abc import Collection
from typing import Literal

import msgspec
from sqlalchemy import ColumnElement, func, select, update

from byline.core.conversation import timestamp
from byline.core.conversation.approval import (
    EXPIRED,
    WITHDRAWN,
    Approval,
    ApprovalDecision,
)
from byline.core.errors import NotFound
from byline.core.system.liveness import Liveness
from byline.store.db.database import Database
from byline.store.db.tables import approvals, notifications, sessions
from byline.store.sessions.approvals import open_approvals
from byline.store.sessions.notifications import Notification

QuestionState = Literal["waiting", "answered", "expired", "refused", "withdrawn"]

LARGEST_ID = 2**31 - 1
_UNREAD = notifications.c.read.is_(None)
_UNANSWERED: dict[str, QuestionState] = {
    "expiry": "expired",
    "nobody": "refused",
    "withdrawal": "withdrawn",
}


class InboxItem(Notification, frozen=True, kw_only=True):
    """A notification under its session's present title."""

    state: QuestionState | None = None  # Of a question. It is "refused" if nobody could be asked.
    decision: ApprovalDecision | None = None


def list_inbox(
    database: Database,
    liveness: Liveness,
    only_unread: bool = False,
    before: int | None = None,
    most: int | None = None,
) -> list[InboxItem]:
    """The oldest first. With `most`, it is the latest that are given."""
    conditions: list[ColumnElement[bool]] = [_UNREAD] if only_unread else []
    if before is not None:
        conditions.append(notifications.c.id < min(before, LARGEST_ID))
    return _items(database, liveness, conditions, most)


def waiting_items(database: Database, liveness: Liveness) -> list[InboxItem]:
    asked = [it.approval.id for it in open_approvals(database, liveness)]
    return _items(database, liveness, [notifications.c.approval.in_(asked)])


def find_item(database: Database, liveness: Liveness, item: int) -> InboxItem:
    if 0 < item <= LARGEST_ID:
        for found in _items(database, liveness, [notifications.c.id == item]):
            return found
    raise NotFound(f"The inbox has no item {item}.")


def unread_by_session(database: Database) -> dict[str, int]:
    query = select(notifications.c.session, func.count()).where(_UNREAD)
    with database.read() as connection:
        return {row[0]: row[1] for row in connection.execute(query.group_by("session"))}


def latest_item(database: Database) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.max(notifications.c.id))) or 0


def mark_read(database: Database, items: Collection[int]) -> int:
    """How many were unread until now, as with the three below."""
    return _mark(database, notifications.c.id.in_(items))


def mark_read_up_to(database: Database, last: int = LARGEST_ID) -> int:
    return _mark(database, notifications.c.id <= min(last, LARGEST_ID))


def mark_sessions_read(database: Database, among: Collection[str]) -> int:
    return _mark(database, notifications.c.session.in_(among))


def mark_question_read(database: Database, session: str, approval: str) -> int:
    columns = notifications.c
    return _mark(database, columns.session == session, columns.approval == approval)


def _mark(database: Database, *conditions: ColumnElement[bool]) -> int:
    with database.write("marking read") as connection:
        unread = update(notifications).where(_UNREAD, *conditions)
        return connection.execute(unread.values(read=timestamp())).rowcount


def _items(
    database: Database,
    liveness: Liveness,
    conditions: list[ColumnElement[bool]],
    most: int | None = None,
) -> list[InboxItem]:
    question = approvals.c.request, approvals.c.decision, approvals.c.process
    query = (
        select(notifications, sessions.c.title.label("present_title"), *question)
        .outerjoin(sessions, sessions.c.id == notifications.c.session)
        .outerjoin(approvals, approvals.c.id == notifications.c.approval)
        .where(*conditions)
        .order_by(notifications.c.id.desc())
    )
    with database.read() as connection:
        rows = connection.execute(query.limit(most)).all()
    items = []
    for row in reversed(rows):
        fields = {name: getattr(row, name) for name in Notification.__struct_fields__}
        fields["title"] = row.present_title or row.title
        if row.approval:
            is_orphaned = bool(row.process) and not liveness.is_alive(row.process)
            fields["decision"] = decision = _decision(row.request, row.decision, is_orphaned)
            fields["state"] = _UNANSWERED.get(decision.by, "answered") if decision else "waiting"
        items.append(InboxItem(**fields))
    return items


def _decision(
    request: str | None, stored: str | None, is_orphaned: bool
) -> ApprovalDecision | None:
    """Also where the process that would have recorded it has stopped."""
    if stored:
        return msgspec.json.decode(stored, type=ApprovalDecision)
    if not request or is_orphaned:
        return WITHDRAWN
    return EXPIRED if msgspec.json.decode(request, type=Approval).expires <= timestamp() else None
