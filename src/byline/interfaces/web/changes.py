"""The files that each turn of a conversation changed, with their diffs."""

from collections.abc import Sequence

from aiohttp import web

from byline.agent import transcript
from byline.agent.entries import AssistantMessage, Entry, TurnHalted
from byline.interfaces.web.pages import MANAGER, reads, render, session_of, whole_number
from byline.server.sessions.diff import SessionChanges

routes = web.RouteTableDef()

_LONGEST_FOR_A_TURN = 200_000  # Characters of diffs.
_MOST_FILES = 100


@routes.get("/c/{id}/changes")
@reads
def changes(request: web.Request) -> web.Response:
    """A piece for each turn that ends among the items from `from` to `to`."""
    services, info = request.app[MANAGER].services, session_of(request)
    found = SessionChanges(services, info)
    start, end = whole_number(request, "from") or 0, whole_number(request, "to")
    is_at_work = not transcript.is_over(found.entries) and services.is_running(info)
    pieces = []
    for turn in found.turns:
        last = _last_item(found.entries, found.positions, turn)
        is_in_view = start <= last < (end or len(found.entries))
        if is_in_view and not (is_at_work and turn == len(found.positions)):
            diff = found.diff(turn, _LONGEST_FOR_A_TURN, _MOST_FILES)
            pieces.append(render("changes.html", diff=diff, after=last))
    return web.json_response(pieces)


def _last_item(entries: Sequence[Entry], requests: list[int], turn: int) -> int:
    start, end = requests[turn - 1], [*requests, len(entries)][turn]
    said = (n for n in range(start, end) if isinstance(entries[n], AssistantMessage | TurnHalted))
    return max(said, default=start)
