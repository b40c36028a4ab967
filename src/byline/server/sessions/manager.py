"""All the sessions that this process runs."""

import asyncio
import time
from datetime import datetime
from pathlib import Path

from byline.agent import history, transcript
from byline.agent.entries import Chose
from byline.agent.loop import STOPPED
from byline.agent.session import load_entries
from byline.core.conversation import Receipt
from byline.core.errors import Conflict, UsageError
from byline.llm.routing import resolve
from byline.sandbox.boundary import Boundary
from byline.server.schemas import Detail, NewModel, NewSession, Summary, Turn
from byline.server.services import Facilities
from byline.server.sessions.runner import Room
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions.records import SessionInfo, add_session, find_session, new_id
from byline.store.sessions.transcripts import time_of


class Host:
    def __init__(self, facilities: Facilities) -> None:
        self.facilities, self.database = facilities, facilities.database
        self.rooms: dict[str, Room] = {}

    def room_of(self, info: SessionInfo) -> Room:
        """A subagent is in its first ancestor's."""
        while info.parent:
            info = find_session(self.database, info.parent)
        if info.id not in self.rooms:
            self.rooms[info.id] = Room(self.facilities, info.id)
        self.rooms[info.id].last_used = time.monotonic()
        return self.rooms[info.id]

    def own_room(self, info: SessionInfo) -> Room:
        room = self.room_of(info)
        if info.parent:
            raise UsageError(f"Session {info.id} is a subagent of {room.id}. Name that one.")
        return room

    def workspace(self, folder: str) -> Path:
        if not Path(folder).is_absolute() or "\0" in folder:
            raise UsageError("workspace must be an absolute path.")
        return Boundary.around(Path(folder), self.facilities.home).workspace

    async def create(self, new: NewSession) -> SessionInfo:
        """Nothing is stored unless a turn could begin."""
        workspace, settings = self.workspace(new.workspace), self.facilities.settings()
        if new.model:
            resolve(new.model, settings)
        elif settings.default:
            try:
                resolve(settings.default, settings)
            except UsageError as error:
                raise UsageError(f"{self.facilities.home.config}: default: {error}") from None
        room = Room(self.facilities, new_id())
        await room.furnish(workspace, new.private, new.sandbox)
        with self.database.write() as connection:
            add_session(
                connection, room.id, str(workspace), "", private=new.private, sandbox=new.sandbox
            )
        self.rooms[room.id] = room
        if new.model:
            room.add(Chose(new.model, new.by))
        return find_session(self.database, room.id)

    def choose(self, info: SessionInfo, new: NewModel) -> None:
        if new.model is not None:
            resolve(new.model, self.facilities.settings())
        self.own_room(info).add(Chose(new.model, new.by))

    def summary(self, info: SessionInfo) -> Summary:
        known = (info.id, info.workspace, info.title, info.created, info.updated, info.parent)
        room, running = self.rooms.get(info.id), self.facilities.is_held(info)
        waiting = bool(room and room.feed.questions)
        return Summary(*known, info.private, info.schedule, running, waiting)

    async def cancel(self, info: SessionInfo) -> None:
        if (room := self.own_room(info)).is_running:
            await room.cancel()
        elif self.facilities.is_held(info):
            raise Conflict(f"Another process is running session {info.id}. Stop it there.")
        elif info.active is not None:
            room.give_up(STOPPED, by_user=True)

    def detail(self, info: SessionInfo) -> Detail:
        entries, summary = load_entries(self.database, info.id), self.summary(info)
        chosen, room = transcript.last(Chose, entries), self.rooms.get(info.id)
        return Detail(
            **{name: getattr(summary, name) for name in summary.__struct_fields__},
            length=len(entries),
            model=chosen.model if chosen else None,
            unfinished=not transcript.is_answered(entries),
            plan=history.plan(entries),
            processes=room.processes if room else [],
        )

    async def turn(self, info: SessionInfo) -> Turn:
        """The latest one, with the receipts of its subagents' calls too."""
        entries, room = load_entries(self.database, info.id), self.rooms.get(info.id)
        answer, halted = transcript.answer(entries)
        error = halted.reason if halted else room.fault if room else None
        start = len(entries) - len(transcript.turn(entries))
        calls = []
        if began := time_of(self.database, info.id, start):
            calls = await self._receipts(info, datetime.fromisoformat(began))
        shadows = [call for call in calls if call.purpose == "shadow"]
        return Turn(info.id, answer, [call for call in calls if not call.copies], error, shadows)

    async def close(self) -> None:
        await asyncio.gather(*(room.close() for room in self.rooms.values()))

    async def _receipts(self, info: SessionInfo, since: datetime) -> list[Receipt]:
        """The proxy closes a call's receipt a moment after the agent hangs up on it."""
        for _ in range(1 if self.facilities.is_held(info) else 40):
            receipts = agents_receipts(self.database, info.id, since)
            if all(receipt.status != "open" or receipt.copies for receipt in receipts):
                break
            await asyncio.sleep(0.05)
        return receipts
