"""The life of one call for speech: its checks, its receipt and its cost.

It is tried once. It starts no cooldown and joins no experiment, so chat's routes are not moved.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec
from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.conversation import Failed, Failure, Receipt, Status
from byline.core.errors import BylineError
from byline.llm.routing import Choice
from byline.llm.routing.permits import CallOrigin, budgets_for, forbidden
from byline.llm.routing.speech import speech_price
from byline.proxy import endpoint as endpoints
from byline.proxy.advice import with_advice
from byline.proxy.attempt import CANCELLED, failure_of, our_fault
from byline.proxy.cancellation import Abandoned, CancelScope
from byline.proxy.credentials import scrub, scrub_failure
from byline.proxy.endpoint import Endpoint
from byline.proxy.receipts import ReceiptWriter, ended
from byline.proxy.services import ProxyServices
from byline.proxy.upstream import post_whole
from byline.store.ledger.budgets import Reservation

T = TypeVar("T")

_REPLY_SECONDS = 60  # On top of the audio's own length.


@dataclass(frozen=True)
class Amount:
    """What speech is priced by."""

    seconds: float = 0
    characters: int = 0


@dataclass(frozen=True)
class Plan(Generic[T]):
    """What one call is to do."""

    work: Callable[[], Awaitable[T]]
    most: Amount
    load: Callable[[], Awaitable[object]]  # Readies the local model.
    texts: list[str] = field(default_factory=list)  # All that the lane is sent in words.
    is_counted: bool = True  # Towards a limit on calls a minute.


class SpeechAttempt:
    """It runs in a task of its own, so that its receipt is closed whatever its caller does."""

    def __init__(
        self, services: ProxyServices, settings: Settings, origin: CallOrigin, choice: Choice
    ) -> None:
        self._services, self._settings, self._origin = services, settings, origin
        self._choice, self._price = choice, speech_price(choice, settings)
        self._receipts = ReceiptWriter(services, settings, origin)
        self._scope = CancelScope()
        self._endpoint: Endpoint | None = None
        self._cost = 0.0
        self._unanswered: Amount | None = None  # Sent, and so perhaps to be paid for.
        self.changes: list[str] = []

    async def run(self, plan: Plan[T]) -> tuple[T, Receipt] | Failed:
        if self._services.draining.is_set():
            return Failed(Failure("unavailable", "The proxy is stopping.", 503))
        task = asyncio.create_task(self._run(plan))
        self._services.under_way[task] = self._scope
        task.add_done_callback(self._services.under_way.pop)
        try:
            return await asyncio.shield(task)
        finally:
            self._scope.abandon()

    async def post(self, path: str, content_type: str, body: bytes, amount: Amount) -> bytes:
        """Sends one request to the hosted lane. Call `charge` once its reply has been read."""
        assert self._endpoint
        timeouts = self._choice.lane.timeouts or self._settings.timeouts
        patience = min(timeouts.first_byte, _REPLY_SECONDS + amount.seconds)
        self._scope.set_deadline("no whole reply came", patience)
        self._unanswered = amount
        http = self._services.http
        return await post_whole(http, self._endpoint, path, content_type, body, timeouts.connect)

    def charge(self, amount: Amount) -> None:
        self._cost, self._unanswered = self._cost + self._cost_of(amount), None

    def scrubbed(self, text: str) -> str:
        return scrub(text, *self._endpoint.secrets) if self._endpoint else text

    async def _run(self, plan: Plan[T]) -> tuple[T, Receipt] | Failed:
        try:
            reservation = await self._prepare(plan)
            receipt = self._receipts.draft(self._choice, tuple(self.changes))
            refused = await self._receipts.open(receipt, self._choice, reservation)
            return refused or await self._work(plan, receipt)
        except Abandoned:
            return Failed(CANCELLED)
        except BylineError as error:  # The store has failed.
            return Failed(failure_of(error))

    async def _prepare(self, plan: Plan[T]) -> Reservation | Failure:
        services, choice = self._services, self._choice
        if refusal := await unusable(services, choice, self._origin, self._settings):
            return refusal
        try:
            with self._scope.cancellable(choice):
                if choice.lane.kind == "local":
                    await plan.load()
                else:
                    home, logins = services.home, services.logins
                    self._endpoint = await endpoints.remote(choice, home, logins, None)
                if not choice.lane.first_party:
                    texts = msgspec.json.encode(plan.texts)
                    await services.private_check.check(texts, choice.lane_name, services.reading)
        except (BylineError, OSError) as error:
            return failure_of(error)
        most = self._cost_of(plan.most) if self._price or choice.lane.first_party else None
        return Reservation(budgets_for(self._origin.token, self._settings), most, plan.is_counted)

    async def _work(self, plan: Plan[T], receipt: Receipt) -> tuple[T, Receipt] | Failed:
        started, choice = time.monotonic(), self._choice
        status: Status
        try:
            with self._scope.cancellable(choice):
                result = await plan.work()
        except Abandoned:
            status = "interrupted" if self._scope.by_shutdown else "cancelled"
            return Failed(CANCELLED, await self._close(ended(receipt, status, None), started))
        except BylineError as error:
            failure = self._explained(failure_of(error))
        except Exception as error:
            failure = our_fault(error, self._endpoint)
        else:
            return result, await self._close(ended(receipt, "ok", None), started)
        return Failed(failure, await self._close(ended(receipt, "error", failure), started))

    def _explained(self, failure: Failure) -> Failure:
        if not self._endpoint:
            return failure
        if failure.status or failure.kind == "unreachable":  # It was turned away, at no cost.
            self._unanswered = None
        failure = scrub_failure(failure, *self._endpoint.secrets)
        return with_advice(failure, self._choice, self._settings)

    async def _close(self, receipt: Receipt, started: float) -> Receipt:
        is_known = (self._price or self._choice.lane.first_party) and not self._unanswered
        receipt = replace(
            receipt,
            changes=tuple(self.changes),
            cost=round(self._cost, 10) if is_known else None,
            duration_ms=round((time.monotonic() - started) * 1000),
        )
        guessed = self._cost + self._cost_of(self._unanswered) if self._unanswered else 0
        await self._receipts.close(receipt, self._choice, guessed)
        return receipt

    def _cost_of(self, amount: Amount) -> float:
        return self._price.cost(amount.seconds, amount.characters) if self._price else 0


async def unusable(
    services: ProxyServices, choice: Choice, origin: CallOrigin, settings: Settings
) -> Failure | None:
    """Why nothing is to be fetched for a model. The receipt's transaction has the last word."""
    return forbidden(choice, origin, settings) or await services.reading(
        services.switched_off, choice, services.reader
    )
