"""What lanes serve, as the Lanes page and the ledger show it."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from aiohttp import web

from byline.interfaces.web.pages import MANAGER, database_of, settings_of
from byline.llm.fingerprints.lane_verdict import LaneVerdict
from byline.server.reports.served import basis_in_words, served, served_in
from byline.store.ledger.lane_verdicts import ConversationVerdict

_NARROWEST = 1.5  # Per cent, so that a single reply shows.


class Bar(NamedTuple):
    """One period on a timeline, in per cent of its width."""

    model: str
    left: float
    width: float


class ServedModel(NamedTuple):
    """A verdict with its timeline."""

    verdict: LaneVerdict
    basis: str
    bars: list[Bar]


def served_models(request: web.Request, models: Iterable[str] | None = None) -> list[ServedModel]:
    home = request.app[MANAGER].services.home
    found = served(database_of(request), home, settings_of(request), models)
    return [ServedModel(it, basis_in_words(it), _bars(it)) for it in found]


def served_here(
    request: web.Request, session: str, token: str | None = None
) -> list[ConversationVerdict]:
    home = request.app[MANAGER].services.home
    return served_in(database_of(request), home, settings_of(request), session, token)


def _bars(verdict: LaneVerdict) -> list[Bar]:
    start = datetime.fromisoformat(verdict.first)
    if not (whole := datetime.fromisoformat(verdict.last) - start):
        return [Bar(it.model, 0, 100) for it in verdict.periods]
    bars = []
    for it in verdict.periods:
        left, right = (
            100 * (datetime.fromisoformat(t) - start) / whole for t in (it.first, it.last)
        )
        width = max(right - left, _NARROWEST)
        bars.append(Bar(it.model, round(min(left, 100 - width), 2), round(width, 2)))
    return bars
