"""One model call, made for a session and within its limit on time."""

import asyncio
import random
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from byline.agent import compaction, limits, retries, transcript
from byline.agent.entries import (
    AssistantMessage,
    Compaction,
    ModelChoice,
    RetryScheduled,
    TurnHalted,
)
from byline.agent.proxy_client import ModelClient
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.core.config import Limits
from byline.core.conversation import (
    Call,
    Event,
    Failed,
    Notice,
    Opened,
    Progress,
    Purpose,
    Receipt,
    Request,
    TextDelta,
)
from byline.core.conversation.eligibility import ELIGIBLE, Eligibility
from byline.core.conversation.receipt import UNSEEN_IMAGES
from byline.llm.training_policy.consent import for_agent
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.sessions.records import lineage
from byline.store.training.trainer_bindings import TrainerBinding, find_binding

if TYPE_CHECKING:
    from byline.agent.provenance import Judged

CallOutcome = AssistantMessage | RetryScheduled | TurnHalted


class ModelCaller:
    """Makes one call, and keeps what was said of it in case it is stopped."""

    def __init__(
        self,
        client: ModelClient,
        session: Session,
        runtime: SessionRuntime,
        allowed: Limits,
        trainer: TrainerBinding | None,
    ) -> None:
        self.entries = session.entries
        self.context: int | None = None
        self._client, self._session, self._runtime = client, session.id, runtime
        self._allowed, self._trainer = allowed, trainer
        self._deadline = asyncio.timeout(None)
        self._receipt: str | None = None
        self._said: list[str] = []  # Kept in case the call is stopped.
        self._purpose: Purpose = "subagent" if transcript.depth(self.entries) else "main"

    async def answer(self, request: Request, changes: tuple[str, ...]) -> CallOutcome:
        if not (judged := await self._for_trainer()):
            return await self._ask(request, changes)
        screened, lines = judged.request(len(self.entries))
        if screened.system != request.system:
            changes += ("withheld the memory, which may not be trained on",)
        standings = tuple(line.eligibility for _, line in lines)
        return await self._ask(screened, changes, standings)

    async def summarise(self, cut: compaction.Cut) -> CallOutcome:
        self._purpose = "summary"
        if not (judged := await self._for_trainer()):
            return await self._ask(cut.request)
        from byline.llm.training_policy import gate

        # The record is one piece of text, which the proxy could only pass or withhold whole.
        lines = [
            line
            for place, line in judged.request(len(self.entries))[1]
            if place < cut.kept or isinstance(self.entries[place], Compaction)
        ]
        record = [line.message for line in gate.shown(lines)]
        return await self._ask(compaction.to_summarise(None, record, cut.window), (), (ELIGIBLE,))

    async def _for_trainer(self) -> "Judged | None":
        """The transcript as judged for training, if the calls go to a trainer's server."""
        if not (trainer := self._trainer):
            return None
        from byline.agent.provenance import Provenance
        from byline.store.training.judge import Judge

        def judged(driver: Driver) -> "Judged":
            return Provenance(Judge(driver, self._runtime.settings, trainer.since)).of(
                self._session
            )

        return await self._runtime.store.read(Database.query, judged)

    async def _ask(
        self,
        request: Request,
        changes: tuple[str, ...] = (),
        standings: tuple[Eligibility, ...] | None = None,
    ) -> CallOutcome:
        if earlier := retries.so_far(self.entries):
            changes += (retries.change(earlier[0]),)
        call = Call(
            replace(request, cache_key=self._session),
            session=self._session,
            purpose=self._purpose,
            position=len(self.entries),
            changes=changes,
            standings=standings,
            was_sent=any(retry.was_sent for retry in earlier),
        )
        if chosen := transcript.last(ModelChoice, self.entries):
            call = replace(call, model=chosen.model, chosen_by=chosen.by, chooser=chosen.chooser)
        try:
            async with self._deadline:
                outcome = await self._client.call(call, self._observe)
        except TimeoutError:
            return self.halted(limits.out_of_time(self._allowed))
        if isinstance(outcome, Failed):
            return self._after_failure(outcome)
        reply, receipt = outcome.reply, outcome.receipt
        return AssistantMessage(
            reply.message,
            reply.stop,
            receipt.id,
            receipt.cost,
            (receipt.duration_ms or 0) / 1000,
            self.context,
            receipt.model,
            receipt.usage.prompt + receipt.usage.output,
            reply.reasoning_tokens,
        )

    def halted(self, reason: str, by_user: bool = False) -> TurnHalted:
        return TurnHalted(reason, "".join(self._said), self._receipt, by_user=by_user)

    def _after_failure(self, failed: Failed) -> RetryScheduled | TurnHalted:
        runtime = self._runtime
        patience = retries.UNATTENDED if runtime.is_unattended else retries.WATCHED
        policy = retries.RetryPolicy(
            runtime.settings, self._allowed, patience, runtime.retries_malformed
        )
        dropped, now = any(self._said), datetime.now(UTC)
        decided = policy.after(failed, self.entries, dropped, now, random.random())
        if isinstance(decided, RetryScheduled):
            return decided
        self._receipt = failed.receipt.id if failed.receipt else self._receipt
        return replace(
            self.halted(decided),
            failure=failed.failure.kind,
            cost=retries.cost_of(failed),
            seconds=retries.seconds_of(failed),
        )

    def _observe(self, event: Event) -> None:
        if isinstance(event, Opened):  # The clock starts when the request leaves.
            self._receipt, self.context = event.receipt.id, event.context
            left = limits.seconds_left(transcript.turn(self.entries), self._allowed)
            self._deadline.reschedule(asyncio.get_running_loop().time() + left)
            self._warn_if_unseen(event.receipt)
        elif self._purpose == "summary" and not isinstance(event, Notice | Progress):
            return  # A summary is no part of the answer.
        elif isinstance(event, TextDelta):
            self._said.append(event.text)
        self._runtime.observe(self._session, event)

    def _warn_if_unseen(self, call: Receipt) -> None:
        """In a call the user may not be reading bylines, and believes that they are seen."""
        is_blind = any(change.startswith(UNSEEN_IMAGES) for change in call.changes)
        if is_blind and (shown := transcript.newly_shown(self.entries)):
            sources = " and ".join(sorted(shown))
            self._runtime.warn(
                f"{call.model} cannot see images, so it was not shown your {sources}."
            )


def trainer_of(driver: Driver, session: str) -> TrainerBinding | None:
    """The trainer's server that the session's calls go to, if they go to one."""
    return find_binding(driver, for_agent(lineage(driver, session)))
