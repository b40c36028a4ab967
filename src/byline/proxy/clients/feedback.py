"""`POST /v1/feedback`: what a client thinks of an answer, or a trainer's reward for it."""

import msgspec
from aiohttp import web

from byline.core.conversation import ModelError
from byline.core.errors import Forbidden, NotFound, UsageError
from byline.proxy.clients.admission import authenticate, read_body
from byline.proxy.services import ProxyServices
from byline.store.ledger.writer import LedgerBatch
from byline.store.training.feedback import FeedbackRequest, give


async def feedback(services: ProxyServices, request: web.Request) -> web.StreamResponse:
    token = await authenticate(request.headers, services.reading)
    try:
        given = msgspec.json.decode(await read_body(request), type=FeedbackRequest)
    except (ValueError, RecursionError) as error:
        raise ModelError("bad_request", f"The body is wrong: {error}") from None

    def write(batch: LedgerBatch) -> UsageError | None:
        try:
            give(batch.driver, given, token)
        except UsageError as error:  # Raised here, it would undo other calls' receipts.
            return error
        return None

    match refusal := await services.recorder.commit(write):
        case None:
            return web.Response(status=204)
        case NotFound():
            raise ModelError("not_found", str(refusal), detail={"code": "receipt_not_found"})
        case Forbidden():
            raise ModelError("forbidden", str(refusal))
    raise ModelError("bad_request", str(refusal))
