"""One try at one model: open its receipt, relay the call, and close the receipt."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from msgspec.structs import replace

from byline.core.catalog.prices import Price, prices_are_loaded
from byline.core.config import Settings
from byline.core.conversation import (
    Delta,
    Failed,
    Failure,
    Finished,
    ModelError,
    Notice,
    Opened,
    Receipt,
    Reply,
    Status,
    Usage,
)
from byline.core.conversation.events import is_content
from byline.core.errors import BylineError, describe
from byline.llm.routing import Choice, costs, failover
from byline.llm.routing.permits import budgets_for, forbidden
from byline.llm.routing.tools import count_invalid
from byline.proxy import endpoint as endpoints
from byline.proxy import ollama, trainer, verdicts
from byline.proxy.advice import with_advice
from byline.proxy.caller import Caller
from byline.proxy.cancellation import Abandoned, CancelScope
from byline.proxy.credentials import scrub, scrub_failure
from byline.proxy.endpoint import Endpoint
from byline.proxy.lane_models import is_worth_asking
from byline.proxy.logs import report
from byline.proxy.outbound import Outbound
from byline.proxy.receipts import ReceiptWriter, ended
from byline.proxy.services import ProxyServices
from byline.proxy.upstream import exchange
from byline.store import StoreError
from byline.store.db.driver import Driver
from byline.store.ledger import budgets, lanes
from byline.store.ledger.budgets import Reservation
from byline.store.ledger.writer import Write
from byline.store.training.samples import Sample, keep_sample

CANCELLED = Failure("cut", "The call was cancelled.")


class Attempt:
    """One try at one model, with a receipt of its own."""

    endpoint: Endpoint | None = None
    outbound: Outbound | None = None

    def __init__(
        self,
        services: ProxyServices,
        caller: Caller,
        scope: CancelScope,
        settings: Settings,
        choice: Choice,
    ) -> None:
        self._services, self._caller, self._scope = services, caller, scope
        self._settings, self._choice = settings, choice
        self._receipts = ReceiptWriter(services, settings, caller.origin)
        self._first_token_at: float | None = None
        self._received = 0
        self._sample: Sample | None = None
        self._notes: list[str] = []  # Changes that are known only once the reply is.
        caller.announce(self._receipts.id, choice.name)

    async def run(
        self,
        changes: Sequence[str],
        *,
        with_reasoning: bool,
        rejected_key: str | None,
        is_new: bool,
        on_open: Callable[[Receipt], None],
    ) -> Finished | Failed:
        try:
            with self._scope.cancellable(self._choice):
                self.endpoint = endpoint = await self._prepare(rejected_key)
                price = await self._price()
                outbound = await self._caller.build(self._choice, endpoint, with_reasoning)
                if not self._choice.lane.first_party:
                    services, lane = self._services, self._choice.lane_name
                    await services.private_check.check(
                        outbound.rest or outbound.body, lane, services.reading, outbound.chunks
                    )
                self.outbound = outbound
        except (BylineError, OSError) as error:
            return await self.refuse(failure_of(error))
        size, sent = len(outbound.body), self._services.counter.request_of(outbound)
        limits = budgets_for(self._caller.origin.token, self._settings)
        most = (
            costs.maximum(self._choice, price, size, outbound.max_output)
            if budgets.limits_money(limits)
            else 0
        )
        if price and (stand_in := self._choice.priced_instead()):
            outbound.changes.append(f"priced it as {stand_in}, since its own price is not known")
        receipt = self._receipts.draft(self._choice, (*changes, *outbound.changes))
        if refused := await self._receipts.open(
            receipt, self._choice, Reservation(limits, most, is_new, receipt.purpose == "shadow")
        ):
            return refused
        on_open(receipt)

        started = time.monotonic()
        status, outcome = await self._relay(receipt, endpoint, outbound)
        ended_at, usage = time.monotonic(), outbound.reader.usage
        receipt = replace(receipt, reported=outbound.reader.reported)
        try:
            if isinstance(outcome, Reply) and outcome.message.parts:
                receipt = await self._counted(self._judged(receipt, outbound), outcome)
            more, writes = await self._services.reading(
                self._caller.conclude, receipt, outcome if isinstance(outcome, Reply) else None
            )
        except Exception as error:
            is_away = isinstance(error, StoreError)
            fault = (
                Failure("unavailable", str(error), 503) if is_away else our_fault(error, endpoint)
            )
            status, outcome, more, writes = "error", fault, [], ()
        more += outbound.reader.repair.changes
        if outbound.reader.scrubber.found:
            more.append("took the lane's key out of the reply")
        failure = (
            with_advice(outcome, self._choice, self._settings)
            if status == "error" and isinstance(outcome, Failure)
            else None
        )
        receipt = replace(
            ended(receipt, status, failure),
            changes=(*receipt.changes, *more, *self._notes),
            usage=usage or Usage(),
            first_token_ms=_milliseconds(started, self._first_token_at),
            duration_ms=_milliseconds(started, ended_at),
            cost=costs.cost(price, usage, outcome),
        )
        guessed = costs.unreported(price, usage, outcome, size, self._received)
        await self._close(receipt, failure, guessed, writes)
        is_countable = receipt.verdict and status == "ok" and not self._choice.lane.first_party
        if is_countable and self._settings.proxy.count_tokens:
            self._services.counter.offer(receipt, sent, outbound)
        return (
            Finished(outcome, receipt)
            if isinstance(outcome, Reply)
            else Failed(failure or outcome, receipt, guessed)
        )

    async def refuse(self, failure: Failure) -> Failed:
        refused = await self._receipts.open(
            self._receipts.draft(self._choice), self._choice, failure
        )
        assert refused is not None
        return refused

    async def _prepare(self, rejected_key: str | None) -> Endpoint:
        services, choice, settings = self._services, self._choice, self._settings
        if refusal := forbidden(choice, self._caller.origin, settings):
            raise ModelError(refusal.kind, refusal.message)
        is_asked_first = is_worth_asking(choice, for_client=bool(self._caller.origin.token))
        if choice.lane.kind != "local" and not choice.lane.login and not is_asked_first:
            return await endpoints.remote(choice, services.home, services.logins, None)
        # The receipt's transaction decides, but nothing is to be fetched for a model that is off.
        if refusal := await services.reading(services.switched_off, choice, services.reader):
            raise ModelError(refusal.kind, refusal.message)
        if choice.lane.kind != "local":
            endpoint = await endpoints.remote(choice, services.home, services.logins, rejected_key)
            if is_asked_first:
                self._choice = await services.lane_models.described(choice, endpoint)
            return endpoint.for_model(self._choice.model)
        self._choice = choice = await services.local.obtain(choice, settings, self._caller.tell)
        return endpoints.embedded(
            choice, await services.local.serve(choice, settings, self._caller.tell)
        )

    async def _price(self) -> Price | None:
        if self._choice.lane.host.prices and not prices_are_loaded():
            return await asyncio.to_thread(self._choice.price)
        return self._choice.price()

    async def _relay(
        self, receipt: Receipt, endpoint: Endpoint, outbound: Outbound
    ) -> tuple[Status, Reply | Failure]:
        http, timeouts = self._services.http, self._choice.lane.timeouts or self._settings.timeouts
        try:
            with self._scope.cancellable(self._choice):
                await self._caller.tell(Opened(receipt, endpoint.target.model.context))
                reply = await exchange(
                    http, endpoint, outbound, self._deliver, self._scope, timeouts
                )
                if endpoint.target.kind.cuts_prompts:
                    await self._warn_of_window(endpoint.target.model.context, reply.usage)
                if outbound.binding:
                    self._sample, notes = await trainer.sample(http, endpoint, outbound, reply.stop)
                    self._notes += notes
                    if not self._sample:
                        await self._caller.tell(Notice(f"{receipt.model}: {notes[0]}."))
                return "ok", reply
        except (Abandoned, ConnectionError):  # The second is the client's connection.
            self._scope.abandon()
            return "interrupted" if self._scope.by_shutdown else "cancelled", CANCELLED
        except ModelError as error:
            return "error", scrub_failure(error.failure, *endpoint.secrets)
        except Exception as error:
            return "error", our_fault(error, endpoint)

    async def _warn_of_window(self, context: int | None, usage: Usage | None) -> None:
        request = self._caller.request
        if cut := ollama.cut_prompt(request, context, usage):
            self._notes.append(cut)
        if warning := cut or ollama.small_window(request, context):
            await self._caller.tell(Notice(f"{warning}. {ollama.ADVICE}"))

    def _judged(self, receipt: Receipt, outbound: Outbound) -> Receipt:
        found = verdicts.judge(self._services.examiner, self._choice, outbound)
        if found.verdict == "mismatch":
            report("mismatch", receipt=receipt.id, model=receipt.model, evidence=found.evidence)
        return replace(
            receipt,
            verdict=found.verdict,
            family=found.family,
            host=found.host,
            evidence=found.evidence,
        )

    async def _counted(self, receipt: Receipt, reply: Reply) -> Receipt:
        if not (receipt.experiment or receipt.copies):
            return receipt
        calls, count = len(reply.message.calls), partial(count_invalid, self._caller.request)
        invalid = await asyncio.to_thread(count, reply.message) if calls else 0
        return replace(receipt, tool_calls=calls, invalid_tool_calls=invalid)

    def _deliver(self, deltas: list[Delta]) -> Awaitable[None]:
        if self._first_token_at is None and any(map(is_content, deltas)):
            self._first_token_at = time.monotonic()
        for delta in deltas:
            self._received += len(getattr(delta, "text", ""))
        return self._caller.deliver(deltas)

    async def _close(
        self, receipt: Receipt, failure: Failure | None, guessed: float, writes: Sequence[Write]
    ) -> None:
        pause = failure and failover.cooldown(failure, self._settings.proxy.cooldown_seconds)

        def write(driver: Driver) -> None:
            if failure and pause:
                # A copy's failure must not turn real calls away from the rest of its lane.
                at_fault = failover.at_fault(failure, self._choice)
                lanes.start_cooldown(
                    driver, receipt.model if receipt.copies else at_fault, failure, pause
                )
            elif receipt.status == "ok":
                lanes.clear_cooldowns(driver, receipt.lane, receipt.model)
            may_kill = self._choice.lane.on_mismatch == "kill" and receipt.purpose != "probe"
            if receipt.verdict == "mismatch" and may_kill:
                verdicts.switch_off(driver, receipt)
            if self._sample:
                own_session = None if receipt.token else receipt.session
                keep_sample(driver, receipt.id, own_session, self._sample)

        await self._receipts.close(receipt, self._choice, guessed, (write, *writes))


def failure_of(error: BylineError | OSError) -> Failure:
    if isinstance(error, ModelError):
        return error.failure
    # A store may come back. A missing key or a wrong setting will not fix itself.
    return Failure("unavailable", describe(error), 503 if isinstance(error, StoreError) else None)


def our_fault(error: Exception, endpoint: Endpoint | None) -> Failure:
    """A bug in Byline as a failure, so that the receipt closes and the lane is not blamed."""
    report(
        "fault", traceback=scrub(traceback.format_exc(), *(endpoint.secrets if endpoint else ()))
    )
    return Failure("unavailable", f"Byline met a {type(error).__name__}; see the proxy's log", 500)


def _milliseconds(start: float, end: float | None) -> int | None:
    return None if end is None else round((end - start) * 1000)
