"""Making an approved change at most once, and finding out what became of one."""

import hashlib
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from byline.agent.calendars import edits, ical
from byline.agent.calendars.connection import Connection, NoReply, Reply
from byline.agent.calendars.deeds import ChangeCalendar
from byline.agent.calendars.edits import Edit
from byline.core.errors import BylineError

State = Literal["done", "not done", "unknown"]

_CONFLICT = (
    "Someone else has just changed or removed the event, so it was left as they have it. "
    "List it again."
)
_BOTH_SERIES = (
    "The new series was added, but the old one may not have been ended, so both may be there."
)


class Uncertain(BylineError):
    """A change may have been made, or made in part. The user must be told."""


@dataclass(frozen=True)
class _Step:
    kind: Literal["add", "replace", "delete"]
    url: str
    etag: str = ""


class Writer:
    """Every request is conditional, so a repeated one can do nothing twice."""

    def __init__(self, connection: Connection, deed: ChangeCalendar, approval: str) -> None:
        self._connection, self._deed = connection, deed
        self.uid = str(uuid.UUID(bytes=hashlib.sha256(approval.encode()).digest()[:16], version=4))
        self._steps = [
            _Step(kind, f"{deed.calendar_url}{self.uid}.ics")
            if kind == "add"
            else _Step(kind, deed.url, deed.etag)
            for kind in deed.steps
        ]

    async def write(self, edit: Edit) -> None:
        now = datetime.now(UTC)
        bodies = {
            "add": edits.stamped(edit.added, self.uid, now, self.uid) if edit.added else b"",
            "replace": edits.stamped(edit.kept, self.uid, now) if edit.kept else b"",
            "delete": b"",
        }
        first, *rest = self._steps
        await self._make(first, bodies[first.kind])
        for step in rest:
            try:
                await self._make(step, bodies[step.kind])
            except Uncertain:
                raise Uncertain(_BOTH_SERIES) from None
            except BylineError:
                await self._take_back(first)
                raise

    async def was_written(self) -> bool:
        """It only reads. Raises `Uncertain` unless all or none of it was."""
        states = [await self._state(step) for step in self._steps]
        if states[0] == "not done" or set(states) == {"done"}:
            return states[0] == "done"
        raise Uncertain(
            _BOTH_SERIES
            if states[0] == "done"
            else "It cannot be told whether the change was made."
        )

    async def _make(self, step: _Step, body: bytes) -> None:
        try:
            _check(await self._send(step, body))
            return
        except NoReply as error:
            cause = str(error)
        state = await self._state(step)
        if state == "not done":
            try:
                _check(await self._send(step, body))
                return
            except BylineError:  # The first may have landed late, which is why this one failed.
                state = await self._state(step)
        if state != "done":
            outcome = (
                "The change is not there, but may still arrive."
                if state == "not done"
                else "It cannot be told whether the change was made."
            )
            raise Uncertain(f"{cause} {outcome}")

    async def _send(self, step: _Step, body: bytes) -> Reply:
        headers = {"If-None-Match": "*"} if step.kind == "add" else {"If-Match": step.etag}
        if not (step.etag.isascii() and step.etag.isprintable()):
            raise BylineError("The server's ETag cannot be sent back, so nothing was changed.")
        await self._connection.record(step.kind, {"url": step.url, "event": body.decode()})
        if step.kind == "delete":
            return await self._connection.send("DELETE", step.url, headers=headers)
        headers["Content-Type"] = "text/calendar; charset=utf-8"
        return await self._connection.send("PUT", step.url, body, headers)

    async def _get(self, step: _Step) -> Reply:
        await self._connection.record("read back", {"url": step.url})
        # Some servers give a compressed reply another ETag.
        headers = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}
        return await self._connection.send("GET", step.url, headers=headers)

    async def _state(self, step: _Step) -> State:
        try:
            reply = await self._get(step)
            if reply.status in (404, 410):
                return (
                    "done"
                    if step.kind == "delete"
                    else "not done"
                    if step.kind == "add"
                    else "unknown"
                )
            if reply.status != 200:
                return "unknown"
            marks = {it.text(edits.MARK) for it in ical.parse(reply.body).parts("VEVENT")}
        except BylineError:
            return "unknown"
        if step.kind == "add" or self.uid in marks:
            return "done"
        return "not done" if reply.headers.get("ETag") == step.etag else "unknown"

    async def _take_back(self, added: _Step) -> None:
        try:
            etag = (await self._get(added)).headers.get("ETag", "")
            await self._make(_Step("delete", added.url, etag), b"")
        except BylineError:
            raise Uncertain(_BOTH_SERIES) from None


def _check(reply: Reply) -> None:
    if reply.status in (200, 201, 204):
        return
    if reply.status in (404, 410, 412):
        raise BylineError(_CONFLICT)
    if 400 <= reply.status < 500 or reply.status in (501, 507):
        why = {403: " The user may not have the right to.", 507: " The account is full."}
        raise BylineError(
            f"The server refused the change (HTTP {reply.status}).{why.get(reply.status, '')}"
        )
    raise NoReply(f"The server's answer was unclear (HTTP {reply.status}).")
