"""Consent to training, and what it covers."""

from typing import Any

from aiohttp import web

from byline.core.errors import UsageError
from byline.evals.training import consenting
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    reads,
    render,
    settings_of,
    writes,
)
from byline.store import Database
from byline.store.access.tokens import list_tokens
from byline.store.ledger.mismatches import mismatches_by_model
from byline.store.sessions.records import find_session, recent_sessions, titles

routes = web.RouteTableDef()

_OFFERED_CONVERSATIONS = 200


@routes.get("/control/training")
@reads
def training(request: web.Request) -> web.Response:
    database, asked = database_of(request), request.query.get("session")
    # One that a receipt links to comes first, however old it is.
    sessions = [find_session(database, asked)] if asked else []
    sessions += recent_sessions(database, _OFFERED_CONVERSATIONS)
    return page(
        request,
        "training.html",
        sessions=[*{it.id: it for it in sessions if not it.private}.values()],
        asked=sessions[0] if asked else None,
        tokens=[it.name for it in list_tokens(database) if not (it.revoked or it.agent)],
        can_erase=bool(database.query(consenting.without_consent)),
        **_consents(database),
    )


@routes.get("/control/training/coverage")
@reads
def coverage(request: web.Request) -> web.Response:
    """Loaded apart, since it reads every conversation, and a withdrawal must not wait for that."""
    from byline.evals.training import summary
    from byline.evals.training.reasons import REASONS

    database, settings = database_of(request), settings_of(request)
    totals, turns = consenting.coverage(request.app[MANAGER].services.home, database, settings)
    text = render(
        "training_coverage.html",
        totals=totals,
        turns=turns,
        reasons=REASONS,
        models=summary.models(database, settings),
        mismatches=database.query(mismatches_by_model),
        **_consents(database),
    )
    return web.Response(text=text, content_type="text/html")


@routes.post("/control/training")
@writes
def set_consent(request: web.Request) -> web.Response:
    state, scope, token, session = form(request, "state", "scope", "token", "session")
    # A choice that was left empty must not come to mean everyone.
    is_named = scope == "one" if token or session else scope in ("everyone", "mail")
    if state not in ("on", "off") or not is_named:
        raise UsageError("Choose who it is for, and whether it is on or off.")
    named = token or None, session or None
    consenting.set_consent(database_of(request), state == "on", *named, mail=scope == "mail")
    return go_to("/control/training")


@routes.post("/control/training/erase")
@writes
def erase(request: web.Request) -> web.Response:
    consenting.erase(database_of(request))
    return go_to("/control/training")


def _consents(database: Database) -> dict[str, Any]:
    consent = consenting.consent_settings(database)
    own = {it.session for it in consent.rows if it.session and not it.token}
    return {"consent": consent, "titles": database.query(titles, own)}
