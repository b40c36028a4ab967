"""`byline rollout`."""

import asyncio
import math
import secrets
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import replace

from byline.core.config import Home, Settings, load_settings
from byline.core.errors import UsageError
from byline.core.system.files import expand
from byline.core.text import plural
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.evals.trainer import Version, checked_version
from byline.interfaces.cli.models.names import usable_name
from byline.interfaces.cli.options import AsJson, Model
from byline.interfaces.cli.terminal.output import complain, one_line, say, warn, write, write_json
from byline.interfaces.cli.terminal.status import StatusLine
from byline.llm.routing import Choice, choose
from byline.llm.routing.names import models_of
from byline.llm.training_policy import terms
from byline.llm.training_policy.consent import EVERYONE

if TYPE_CHECKING:
    from byline.evals.training.rollout import Rollout, RolloutResult
    from byline.evals.training.tasks import Task


def rollout(
    file: Annotated[Path, typer.Argument(metavar="TASKS.jsonl", help="One task per line.")],
    attempts: Annotated[
        int, typer.Option("--attempts", "-n", min=1, metavar="K", help="Attempts at each task.")
    ] = 4,
    model: Model = None,
    temperature: Annotated[
        float, typer.Option(min=0, max=2, metavar="T", help="For sampling.")
    ] = 1.0,
    top_p: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="P", help="Nucleus sampling.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**30, metavar="N", help="Attempts use N, N+1, ...")
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Per reply.")
    ] = None,
    max_steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most model calls in one attempt.")
    ] = None,
    jobs: Annotated[
        int, typer.Option("--jobs", "-j", min=1, max=256, metavar="N", help="Attempts at once.")
    ] = 1,
    version: Version = None,
    consent: Annotated[
        bool, typer.Option("--consent", help="Give consent to training for these attempts.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Attempt tasks several times, and score each attempt.

    A task is a JSON object with a prompt, and a check: the command that scores it. Each attempt has
    a fresh sandbox, and its score is recorded as a reward for training.
    """
    from byline.agent.proxy_client import ProxyClient
    from byline.evals.training.rollout import Rollout
    from byline.evals.training.tasks import read_tasks
    from byline.proxy.launch import OwnProxy
    from byline.store.db.async_store import AsyncStore
    from byline.store.training import consents

    sampling: dict[str, Any] = {"temperature": temperature}
    if top_p is not None:
        sampling["top_p"] = top_p
    if not all(map(math.isfinite, sampling.values())):
        raise UsageError("--temperature and --top-p must be numbers.")
    try:
        data = sys.stdin.buffer.read() if str(file) == "-" else expand(file).read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    tasks, home = read_tasks(data, str(file)), Home.locate()
    settings = load_settings(home.config)
    name = usable_name(model, settings) if model else choose(None, None, settings).requested
    if name.lower().endswith(".gguf"):
        raise UsageError("A policy needs a name that lasts. See `byline register`.")
    choice, status = choose(name, None, settings), StatusLine()
    limited = replace(
        settings, limits=replace(settings.limits, steps=max_steps or settings.limits.steps)
    )

    wants_tokens = not terms.unfit_to_train(choice, settings)

    async def run() -> list["RolloutResult"]:
        with open_store(home) as database, database.liveness(home.run) as liveness:
            has_consent = consent or database.query(consents.consent_of, [EVERYONE]).stands
            _warn_if_not_exportable(choice, settings, has_consent)
            async with AsyncExitStack() as stack:
                store = stack.enter_context(AsyncStore(database))
                proxy = await stack.enter_async_context(OwnProxy(home))
                runner = Rollout(
                    home,
                    store,
                    liveness,
                    ProxyClient(proxy.address, home.log),
                    limited,
                    name,
                    sampling,
                    max_tokens,
                    checked_version(version),
                    wants_tokens=wants_tokens,
                    consents=consent,
                    on_event=status.follow,
                    warn=warn,
                )
                try:
                    return await _attempt_all(runner, tasks, attempts, seed, jobs, status, as_json)
                finally:
                    status.clear()

    raise typer.Exit(_summarise(asyncio.run(run()), wants_tokens))


def _warn_if_not_exportable(choice: Choice, settings: Settings, has_consent: bool) -> None:
    from byline.evals.training.reasons import REASONS

    if not has_consent:
        warn(
            "These attempts can never be exported, since they have no consent. To give it, stop "
            "now and pass --consent."
        )
    for each in {it.name: it for it in models_of(choice, settings)}.values():
        if bar := terms.of_choice(each, terms.marked(each, settings)).bar:
            warn(f"The attempts of {each.name} cannot be exported, since {REASONS[bar]}.")
    if problem := terms.unfit_to_train(choice, settings):
        warn(f"No token ids will be recorded, so --format rollouts will leave these out. {problem}")


async def _attempt_all(
    runner: "Rollout",
    tasks: dict[str, "Task"],
    attempts: int,
    seed: int | None,
    jobs: int,
    status: StatusLine,
    as_json: bool,
) -> list["RolloutResult"]:
    from byline.evals.training.rollout import RolloutResult

    run, results = secrets.token_hex(4), list[RolloutResult]()
    waiting = ((name, number) for name in tasks for number in range(1, attempts + 1))

    async def work() -> None:
        for name, number in waiting:
            status.wait(f"Task {name}, attempt {number} of {attempts}")
            own_seed = None if seed is None else seed + number - 1
            result = RolloutResult(name, number, f"{run}/{name}")
            result = await runner.attempt(tasks[name], result, own_seed)
            results.append(result)
            status.clear()
            if as_json:
                write_json(result)
            else:
                write(_in_words(result))

    workers = [asyncio.create_task(work()) for _ in range(jobs)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
    return results


def _in_words(result: "RolloutResult") -> str:
    start = f"{one_line(result.task, 40)}  attempt {result.attempt}"
    if result.reward is None:
        return f"{start}  not scored: {one_line(result.error or '', 400)}"
    steps = plural(result.steps, "step")
    facts = (f"reward {result.reward:g}", steps, f"session {result.session}", result.stopped)
    return "  ".join([start, *filter(None, facts)])


def _summarise(results: list["RolloutResult"], wanted_tokens: bool) -> int:
    rewards = [it.reward for it in results if it.reward is not None]
    if rewards:
        say(f"Mean reward {sum(rewards) / len(rewards):.3g} over {len(rewards):,} attempts.")
    if failed := len(results) - len(rewards):
        complain(f"{failed:,} of {len(results):,} attempts could not be scored.")
    without_ids = sum(it.steps - it.steps_with_token_ids for it in results) if wanted_tokens else 0
    if without_ids:
        complain(
            f"The server returned no token ids for {without_ids:,} of its replies, so --format "
            "rollouts will leave those out. See docs/rollouts.md for the servers that give them."
        )
    return 1 if failed or without_ids else 0
