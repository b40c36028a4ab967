"""Which rooms the bot is in, and who else is."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from byline.interfaces.channels.adapter import Pairing
from byline.interfaces.channels.matrix.homeserver import Homeserver, HomeserverError, Json, endpoint
from byline.interfaces.channels.matrix.state import StateFile

_MAX_JOINED = 20  # While a pairing code is open.
_PRESENT = ("join", "invite")


class _Membership(Struct):
    membership: str = ""


class _Member(Struct):
    state_key: str
    content: _Membership


class _Members(Struct):
    chunk: list[_Member]


class Rooms:
    """It leaves only rooms that it joined, in case the account has another use."""

    def __init__(self, server: Homeserver, user: str, folder: Path) -> None:
        self._server, self._user = server, user
        self._joined = StateFile(folder / "rooms.json", list[str])

    async def others_in(self, room: str) -> set[str]:
        """Those who have joined or are invited. Nobody, if the bot is not in it."""
        try:
            members = await self._server.get(endpoint("rooms", room, "members"), _Members)
        except HomeserverError as error:
            if error.is_permanent:
                return set()
            raise
        present = {it.state_key for it in members.chunk if it.content.membership in _PRESENT}
        return present - {self._user} if self._user in present else set()

    async def update(self, invitations: Iterable[str], pairing: Pairing) -> None:
        """Joins in order to pair, and otherwise stays only in the paired room."""
        for room in invitations:
            has_space = len(self._joined.read()) < _MAX_JOINED
            if room == pairing.chat or (pairing.is_open and has_space):
                await self._join(room)
            else:
                await self._leave(room)
        if not pairing.is_open:
            for room in self._joined.read():
                if room != pairing.chat:
                    await self._leave(room)

    async def _join(self, room: str) -> None:
        self._joined.write(sorted({*self._joined.read(), room}))
        with _unless_refused():
            await self._server.post(endpoint("rooms", room, "join"), {}, Json)
            if len(await self.others_in(room)) == 1:
                await self._turn_on_encryption(room)

    async def _turn_on_encryption(self, room: str) -> None:
        path = endpoint("rooms", room, "state", "m.room.encryption")
        try:
            await self._server.get(path, Json)
        except HomeserverError as error:
            if error.status != 404:
                raise
            await self._server.put(path, {"algorithm": "m.megolm.v1.aes-sha2"}, Json)

    async def _leave(self, room: str) -> None:
        with _unless_refused():
            await self._server.post(endpoint("rooms", room, "leave"), {}, Json)
        if room in (joined := self._joined.read()):
            self._joined.write([it for it in joined if it != room])


@contextmanager
def _unless_refused() -> Iterator[None]:
    """A stranger's room, whose server may be down for good, must not hold up the channel."""
    try:
        yield
    except HomeserverError as error:
        if error.status in (401, 429):
            raise
