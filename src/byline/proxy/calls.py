"""The life of one call: which models it may go to, and what follows when an attempt fails."""

import asyncio
import random
from functools import partial

from msgspec.structs import replace

from byline.core.catalog.prices import load_prices, prices_are_loaded
from byline.core.config import Settings
from byline.core.conversation import Failed, Failure, Finished, Notice, Opened, Receipt
from byline.core.errors import BylineError
from byline.llm.providers.errors import blames_reasoning
from byline.llm.routing import Choice, experiments, failover, fallback_reasons
from byline.llm.routing.permits import budgets_for
from byline.llm.routing.routes import Needs, RoutePlan, plan
from byline.llm.routing.too_long import too_long
from byline.proxy.attempt import CANCELLED, Attempt, failure_of
from byline.proxy.caller import Caller, CopyableCaller
from byline.proxy.cancellation import Abandoned, CancelScope
from byline.proxy.services import ProxyServices
from byline.proxy.shadow import MOST_AT_ONCE, Shadow
from byline.store.ledger.budgets import limits_money
from byline.store.ledger.conditions import conditions

Outcome = Finished | Failed

_WITHOUT_REASONING = "sent it again without its reasoning, which the provider rejected"
_REFRESHED = "sent it again with a refreshed login"


class ModelCall:
    """One call, over all its attempts. It has its own task, so its receipts always get closed."""

    def __init__(
        self, services: ProxyServices, caller: Caller, settings: Settings, is_copied: bool = False
    ) -> None:
        self._services, self._caller, self._settings = services, caller, settings
        self._is_new, self._is_copied = True, is_copied
        self.scope = CancelScope()
        self.task = asyncio.create_task(self._run())
        services.under_way[self.task] = self.scope
        self.task.add_done_callback(services.under_way.pop)

    async def _run(self) -> Outcome:
        try:
            wanted = self._caller.choose(self._settings)
            if wanted.route is None:  # A model that was named outright is never replaced.
                return await self._try(wanted)
            planned = await plan_for(self._services, self._caller, wanted, self._settings)
            return await self._follow(wanted, planned)
        except Abandoned:
            return Failed(CANCELLED)
        except (BylineError, OSError) as error:  # No model was meant, or the store has failed.
            return Failed(failure_of(error))

    async def _follow(self, wanted: Choice, planned: RoutePlan) -> Outcome:
        clauses = [fallback_reasons.passed_over(it) for it in planned.passed_over]
        failures: list[Failed] = []
        tried: list[tuple[Choice, Failure]] = []
        for candidate in planned.order:
            choice = candidate.choice
            if candidate.bar or any(failover.rules_out(choice, *earlier) for earlier in tried):
                continue
            if failures:
                await self._caller.tell(
                    Notice(f"{failures[-1].failure.message} Trying {choice.name}.")
                )
            if clauses:
                choice = replace(
                    choice, reason=fallback_reasons.with_fallback(choice.reason, clauses)
                )
            outcome = await self._try(choice)
            if (
                isinstance(outcome, Finished)
                or self._is_over()
                or not failover.allows_fallback(outcome.failure)
            ):
                return outcome
            failures.append(outcome)
            tried.append((choice, outcome.failure))
            clauses.append(fallback_reasons.tried(choice, outcome.failure, _was_refused(outcome)))
        if failures:  # What a provider said is of more use than why another was not asked.
            last = ([failed for failed in failures if not _was_refused(failed)] or failures)[-1]
            barred = [Failed(it.bar) for it in planned.order if it.bar]
            return replace(last, others=tuple(it for it in failures + barred if it is not last))
        return await self._refuse(wanted, planned)

    async def _refuse(self, wanted: Choice, planned: RoutePlan) -> Failed:
        bars = [candidate.bar for candidate in planned.order if candidate.bar]
        soonest = min(bars, key=lambda bar: bar.retry_after or float("inf"))
        causes = " ".join(dict.fromkeys(bar.message for bar in bars))
        message = f"No model in the route {wanted.route} can be used. {causes}"
        first = planned.order[0].choice
        first = replace(first, reason=f"{first.reason}, though none of those can be used")
        return await self._attempt(first).refuse(replace(soonest, message=message))

    async def _try(self, choice: Choice) -> Outcome:
        if failure := too_long(self._caller.request, choice, self._caller.origin):
            return await self._refuse_too_long(choice, failure)
        remedies: list[str] = []  # Each is tried once.
        rejected_key = None
        while True:
            attempt = self._attempt(choice)
            outcome = await attempt.run(
                remedies,
                with_reasoning=_WITHOUT_REASONING not in remedies,
                rejected_key=rejected_key,
                is_new=self._is_new,
                on_open=partial(self._send_copies, choice),
            )
            if isinstance(outcome, Finished) or self._is_over() or _was_refused(outcome):
                return outcome
            self._is_new = False
            assert attempt.endpoint and attempt.outbound
            if attempt.endpoint.account and outcome.failure.status == 401:
                remedy, rejected_key = _REFRESHED, attempt.endpoint.key
            elif attempt.outbound.has_reasoning and blames_reasoning(outcome.failure):
                remedy, rejected_key = _WITHOUT_REASONING, None
            else:
                return outcome
            if remedy in remedies:
                return outcome
            remedies.append(remedy)

    async def _refuse_too_long(self, choice: Choice, failure: Failure) -> Failed:
        refused = await self._attempt(choice).refuse(failure)
        assert refused.receipt is not None
        # The agent needs the model's context, to tell whether a summary would make room.
        await self._caller.tell(Opened(refused.receipt, choice.model.context))
        return refused

    def _send_copies(self, choice: Choice, receipt: Receipt) -> None:
        """Starts the shadows, after the real call is admitted so that none can take its budget."""
        services, real = self._services, self._caller
        if self._is_copied or not choice.trial or receipt.purpose in ("shadow", "summary"):
            return
        assert isinstance(real, CopyableCaller)
        self._is_copied = True
        for each in experiments.shadows(choice.trial, choice.requested, self._settings):
            shadow = Shadow(real, each, receipt.id, len(services.shadows) < MOST_AT_ONCE)
            services.shadows.add(task := ModelCall(services, shadow, self._settings).task)
            task.add_done_callback(services.shadows.discard)

    def _attempt(self, choice: Choice) -> Attempt:
        return Attempt(self._services, self._caller, self.scope, self._settings, choice)

    def _is_over(self) -> bool:
        return self.scope.abandoned or self._caller.committed


async def plan_for(
    services: ProxyServices, caller: Caller, wanted: Choice, settings: Settings
) -> RoutePlan:
    origin = caller.origin
    if not prices_are_loaded() and limits_money(budgets_for(origin.token, settings)):
        await asyncio.to_thread(load_prices)
    needs = Needs.of(caller.request)
    issuer, history = caller.last_issuer(), caller.request.messages
    disabled, home = services.policy.disabled, services.home

    def planned() -> RoutePlan:
        now = conditions(services.reader, home, settings, disabled, origin, wanted.requested)
        return plan(wanted, origin, needs, issuer, now, settings, random.random(), history)

    return await services.reading(planned)


def _was_refused(failed: Failed) -> bool:
    return failed.receipt is None or failed.receipt.status == "refused"
