"""One attempt at a task, in a workspace and a sandbox of its own."""

import asyncio
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from byline.agent import history, prompt, transcript
from byline.agent.entries import AssistantMessage, Entry, ModelChoice, UserMessage
from byline.agent.loop import Agent
from byline.agent.proxy_client import ProxyClient
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.core.config import Home, Settings
from byline.core.conversation import Event, Message, Text, ToolCall
from byline.core.conversation.approval import UNATTENDED
from byline.core.errors import BylineError, describe
from byline.core.system.liveness import Liveness
from byline.evals.training.tasks import Task, score
from byline.llm.training_policy.consent import of_session
from byline.sandbox.boundary import Denied
from byline.sandbox.process import CommandLimits, Outcome
from byline.store import Database, StoreError
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.approvals import close_unanswered, open_approvals
from byline.store.sessions.records import add_session, new_id, title_of
from byline.store.training import consents, feedback, trainer_bindings
from byline.store.training.samples import find_sample

_LONGEST_ANSWER = 5_000  # Characters, for the check's environment.
_NO_SUCH_COMMAND = 127
# What the policy itself can bring about. Any other failure says nothing of it.
_ITS_OWN_FAULT = (None, "context_overflow", "malformed")


class RolloutResult(Struct, frozen=True):
    """The JSON of `byline rollout`, and so part of the public interface."""

    task: str
    attempt: int
    group: str
    session: str | None = None
    model: str | None = None
    reward: float | None = None  # None if it could not be scored.
    steps: int = 0
    steps_with_token_ids: int = 0
    stopped: str | None = None  # Why the attempt ended before the model was done.
    error: str | None = None


@dataclass(frozen=True)
class Rollout:
    """What all the attempts of one run share."""

    home: Home
    store: AsyncStore
    liveness: Liveness
    proxy: ProxyClient
    settings: Settings
    model: str
    sampling: dict[str, Any]
    max_output: int | None
    version: str | None
    wants_tokens: bool  # The model can be a trainer's server.
    consents: bool
    on_event: Callable[[Event | ToolCall], None]
    warn: Callable[[str], None]

    async def attempt(self, task: Task, result: RolloutResult, seed: int | None) -> RolloutResult:
        session = new_id()
        with _scratch_folder() as folder:
            hooks = _Unattended(self, session)
            runtime = SessionRuntime(
                self.home, self.store, self.liveness, session, folder, False, hooks
            )
            runtime.keeps_undo = runtime.retries_malformed = False
            try:
                await self._set_up(runtime, task)
                await self.store.write(self._begin, session, folder, task, result.group)
                result = replace(result, session=session)
                entries = await self._work(runtime, task, seed)
                answers = [entry for entry in entries if isinstance(entry, AssistantMessage)]
                result = await self.store.read(_described, result, answers)
                answer, halted = transcript.answer(entries)
                if halted and (not answers or halted.failure not in _ITS_OWN_FAULT):
                    raise BylineError(halted.reason)
                reward = await self._check(runtime, task, answer)
                given = feedback.FeedbackRequest(answers[-1].receipt, score=reward)
                await self.store.write(Database.change, feedback.give, given)
                return replace(result, reward=reward, stopped=halted.reason if halted else None)
            except (StoreError, SandboxMissing):
                raise
            except (BylineError, OSError) as error:
                return replace(result, error=describe(error))
            finally:
                await runtime.close()
                await asyncio.to_thread(runtime.scratch.erase)
                await self.store.write(
                    Database.change, trainer_bindings.unbind, of_session(session)
                )

    async def _set_up(self, runtime: SessionRuntime, task: Task) -> None:
        await runtime.prepare(self.settings, "auto")
        if runtime.backend is None:
            raise SandboxMissing("Rollouts need a sandbox. See `byline doctor`.")
        await _write(runtime, task.files)
        if task.setup and (done := await self._run(runtime, task.setup)).status:
            said = history.abridged(done.output.strip(), 300) or f"status {done.status}"
            raise BylineError(f"The set-up failed: {said}")

    def _begin(
        self, database: Database, session: str, folder: Path, task: Task, group: str
    ) -> None:
        with database.write() as connection:
            add_session(connection, session, str(folder), title_of(task.prompt), rollout=group)
        if self.consents:
            database.change(consents.say, of_session(session), True)
        if self.wants_tokens:
            database.change(trainer_bindings.bind, of_session(session), self.model, self.version)

    async def _work(self, runtime: SessionRuntime, task: Task, seed: int | None) -> list[Entry]:
        # The plain prompt, so that nothing of the user's own sways the attempt or is trained on.
        sampling = self.sampling if seed is None else self.sampling | {"seed": seed}
        begun = replace(
            prompt.plain(date.today()), small=None, sampling=sampling, max_output=self.max_output
        )
        async with runtime.hold(runtime.session) as session:
            asked = UserMessage(Message("user", (Text(task.prompt),)))
            await session.append(ModelChoice(self.model, "flag"), begun, asked)
            await Agent(self.proxy, runtime).run(session)
        return session.entries

    async def _check(self, runtime: SessionRuntime, task: Task, answer: str) -> float:
        # A program or a module that the attempt left in its home would run in the check's place.
        await asyncio.to_thread(runtime.scratch.erase)
        try:
            await _write(runtime, task.check_files)
        except (Denied, NotADirectoryError, IsADirectoryError, FileExistsError, PermissionError):
            return 0.0  # The attempt put something in their way, which must not spare it a zero.
        told = shlex.quote(history.abridged(answer, _LONGEST_ANSWER).replace("\0", ""))
        opening = f"export BYLINE_ANSWER={told}; exec 2>/dev/null"  # A warning is not a last line.
        checked = await self._run(runtime, f"{opening}\n{task.check}")
        if checked.status == _NO_SUCH_COMMAND:
            self.warn(f"A command in the check was not found, so it fails: {task.check[:100]}")
        return score(checked)

    async def _run(self, runtime: SessionRuntime, command: str) -> Outcome:
        limits = self.settings.limits
        allowed = CommandLimits(
            limits.command_seconds, limits.command_memory_mb, limits.tool_output
        )
        async with runtime.sandbox(writes=True) as sandbox:
            return await sandbox.run(command, allowed)


class _Unattended:
    """The hooks of one attempt, at which nobody is there to approve anything."""

    def __init__(self, rollout: Rollout, session: str) -> None:
        self._rollout, self._session = rollout, session

    def appended(self, session: Session, start: int) -> None:
        pass

    def observe(self, session: str, event: Event | ToolCall) -> None:
        self._rollout.on_event(event)

    def warn(self, text: str) -> None:
        self._rollout.warn(text)

    async def approvals_changed(self) -> None:
        store = self._rollout.store
        for it in await store.read(open_approvals, self._rollout.liveness, self._session):
            await store.write(close_unanswered, it.approval.id, UNATTENDED)


class SandboxMissing(BylineError):
    """No sandbox works, so no attempt can be made."""


def _described(
    database: Database, result: RolloutResult, answers: list[AssistantMessage]
) -> RolloutResult:
    sampled = sum(bool(database.query(find_sample, it.receipt)) for it in answers)
    model = answers[-1].model if answers else None
    return replace(result, model=model, steps=len(answers), steps_with_token_ids=sampled)


async def _write(runtime: SessionRuntime, files: dict[str, str]) -> None:
    async with runtime.sandbox(writes=True) as sandbox:
        for name, text in files.items():
            await asyncio.to_thread(sandbox.write, name, text.encode())


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="byline-rollout-", ignore_cleanup_errors=True) as made:
        yield Path(made).resolve()
