"""One receipt in full, with what its request held."""

from collections.abc import Iterable

from aiohttp import web

from byline.agent.entries import AssistantMessage
from byline.agent.exposure import pictures, sources
from byline.agent.session import load_entries
from byline.core.conversation import Message, Receipt
from byline.core.errors import NotFound
from byline.evals.experiments.replay import side_of, sides_of
from byline.interfaces.web.pages import (
    database_of,
    page,
    reads,
    render,
)
from byline.interfaces.web.served import served_here, served_models
from byline.server.reports.spending import recipient
from byline.store.ledger import policies
from byline.store.ledger.receipts import find_receipts
from byline.store.sessions.records import find_session
from byline.store.training.feedback import list_feedback

routes = web.RouteTableDef()


@routes.get("/receipts/{receipt}")
@reads
def receipt(request: web.Request) -> web.Response:
    if not (found := [*find_receipts(database_of(request), receipt=request.match_info["receipt"])]):
        raise NotFound("There is no such receipt. Old ones go if proxy.receipt_days is set.")
    call = found[0]
    entries = [] if call.token else load_entries(database_of(request), call.session or "")
    answers = {n: it for n, it in enumerate(entries) if isinstance(it, AssistantMessage)}
    place = next((n for n, it in answers.items() if it.receipt == call.id), None)
    position = call.position or place
    facts = _feedback(request, call, answers.values()) | {
        "call": call,
        "workspace": find_session(database_of(request), call.session or "").workspace
        if entries
        else "",
        "recipient": recipient(call.model, database_of(request).query(policies.find, call.policy)),
        "reasoning": answers[place].message.reasoning if place is not None else [],
        "position": position if entries else None,
        "held": sources.of_request(entries[:position], call.purpose == "summary"),
        "pictures": pictures.sent_with(call, entries[:position]) if position else [],
    }
    facts |= _pooled(request, call)
    if "bare" in request.query:
        return web.Response(text=render("receipt_body.html", **facts), content_type="text/html")
    return page(request, "receipt.html", **facts)


def _pooled(request: web.Request, call: Receipt) -> dict[str, object]:
    own = served_here(request, call.session, call.token) if call.session else []
    return {
        "in_conversation": next((it for it in own if it.model == call.model), None),
        "on_lane": next((it.verdict for it in served_models(request, [call.model])), None),
    }


def _feedback(
    request: web.Request, call: Receipt, answers: Iterable[AssistantMessage]
) -> dict[str, object]:
    database, real = database_of(request), call.copies or call.id
    sides = sides_of(database, real)
    for original in [*find_receipts(database, receipt=real)] if sides else ():
        said = next((it.message for it in answers if it.receipt == real), Message("assistant", ()))
        sides.insert(0, side_of(original.model, said, original))
    given, on_real = database.query(list_feedback, call.id), database.query(list_feedback, real)
    return {
        "rating": next((it for it in given if not it.over), None),
        "preferences": [it for it in given if it.over],
        "sides": sides,
        "verdicts": {it.receipt: "better" for it in on_real if it.over == real}
        | {it.over or "": "worse" for it in on_real if it.receipt == real},
    }
