"""Running a probe and keeping its result, for the command, the API, the page and the scheduler."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from byline.core.conversation import Event
from byline.core.errors import UsageError
from byline.evals.probe.plan import ProbeCost, cost_of, one_model
from byline.evals.probe.runner import ProbeRun, failed_probe
from byline.llm.fingerprints.loading import load_rules
from byline.llm.fingerprints.probing.result import Probe
from byline.server.services import Services
from byline.store import Database
from byline.store.ledger import probes as stored
from byline.store.sessions.notifications import NewNotification, add_notification


async def probe_cost(services: Services, name: str) -> ProbeCost:
    # In a thread, since the first use of prices loads them.
    return await asyncio.to_thread(lambda: cost_of(one_model(name, services.settings())))


async def run_probe(
    services: Services, name: str, observe: Callable[[Event], None] = lambda _: None
) -> Probe:
    probe = await _prepare(services, name, observe).run()
    await services.store.write(_keep, probe)
    return probe


async def run_scheduled_probe(services: Services, name: str, schedule: str) -> None:
    """The inbox hears of a finding, and of the first failure in a row."""
    try:
        probe = await _prepare(services, name, lambda _: None).run()
    except UsageError as error:  # Its lane has been removed, say.
        probe = failed_probe(name, str(error))
    last = await services.store.read(stored.last_of_schedule, schedule)
    has_begun_to_fail = probe.outcome == "failed" and not (last and last.outcome == "failed")
    tells = probe.finding or has_begun_to_fail
    await services.store.write(_keep, replace(probe, schedule=schedule), tells)


def _prepare(services: Services, name: str, observe: Callable[[Event], None]) -> ProbeRun:
    async def find_earlier(model: str) -> Probe | None:
        return await services.store.read(stored.last_comparable, model)

    rules = load_rules(services.home)
    return ProbeRun(name, services.settings(), rules, services.proxy, find_earlier, observe)


def _keep(database: Database, probe: Probe, tells: bool = False) -> None:
    with database.write() as connection:
        stored.add_probe(connection, probe)
        if tells:
            warning = NewNotification(
                kind="warning",
                session="",
                position=0,
                origin="schedule",
                private=False,
                title=probe.model,
                text=f"Probe of {probe.model}: {probe.sentence}",
            )
            add_notification(connection, warning)
