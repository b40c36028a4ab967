"""What `byline probe` does: it states the cost, asks, and runs or schedules the probe."""

import asyncio

import msgspec
import typer

from byline.agent.proxy_client import ProxyClient
from byline.agent.schedules import in_words
from byline.core.config import Home, Settings, load_settings
from byline.evals.probe.plan import cost_of, one_model
from byline.interfaces.cli.connection import daemon_is_running
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.models.live_check import agrees
from byline.interfaces.cli.models.names import usable_name
from byline.interfaces.cli.terminal.output import (
    is_interactive,
    list_rows,
    local_time,
    say,
    warn,
    write,
    write_json,
)
from byline.interfaces.cli.terminal.status import StatusLine
from byline.llm.fingerprints.probing.result import Probe
from byline.proxy.launch import OwnProxy
from byline.server import probe_schedules
from byline.server.probes import run_probe
from byline.server.reports.calls import money
from byline.server.services import open_services
from byline.store.ledger.probes import list_probes
from byline.store.sessions.schedules import add_schedule


def probe_now(home: Home, typed: str, *, ask_first: bool, as_json: bool) -> bool:
    """Whether it ran, and found nothing amiss."""
    settings = load_settings(home.config)
    name = usable_name(typed, settings)
    _state_cost(name, settings, ask_first)
    probe = asyncio.run(_run(home, name))
    if as_json:
        write_json(probe)
    else:
        _show(probe)
    return not probe.finding and probe.outcome != "failed"


def schedule(
    home: Home,
    typed: str,
    cron: str | None,
    at: str | None,
    zone: str | None,
    *,
    ask_first: bool,
    as_json: bool,
) -> None:
    settings = load_settings(home.config)
    name = usable_name(typed, settings)
    wanted = probe_schedules.ProbeScheduleRequest(name, cron, at, zone)
    made = probe_schedules.make(wanted, settings)
    say(f"The probe will run {in_words(made)}. Each time:")
    _state_cost(name, settings, ask_first)
    with open_store(home) as database:
        add_schedule(database, made)
    if as_json:
        write_json(made)
    else:
        write(made.id)
    if not daemon_is_running(home):
        warn("Schedules run only while `byline serve` does, and it is not running.")


def show_history(home: Home, typed: str, as_json: bool) -> None:
    settings = load_settings(home.config)
    with open_store(home) as database:
        is_stored = typed and list_probes(database, typed)  # Its lane may have been removed since.
        model = typed if is_stored else one_model(usable_name(typed, settings), settings).name
        found = msgspec.to_builtins(list_probes(database, model))
    columns = {
        "TIME": lambda row: local_time(row["time"]),
        "OUTCOME": lambda row: row["outcome"].replace("_", " "),
        "TOKENIZER": lambda row: ", ".join(row["tokenizers"]) or "-",
        "NOTE": lambda row: ", ".join(it for it in ("changed", "disagrees") if row[it]) or "-",
    }
    list_rows(found, as_json, columns, f"{model} has not been probed.")


def _state_cost(name: str, settings: Settings, ask_first: bool) -> None:
    say(cost_of(one_model(name, settings)).sentence)
    if ask_first and is_interactive() and not asyncio.run(agrees()):
        say("Nothing was sent.")
        raise typer.Exit(1)


async def _run(home: Home, name: str) -> Probe:
    status = StatusLine()
    async with OwnProxy(home) as proxy:
        with open_services(home, ProxyClient(proxy.address, home.log)) as services:
            try:
                status.wait("Probing")
                return await run_probe(services, name, status.follow)
            finally:
                status.clear()


def _show(probe: Probe) -> None:
    if probe.outcome == "failed":
        write(f"{probe.model}: failed", "red")
    elif probe.finding:
        write(f"{probe.model}: WARNING", "yellow")
    else:
        write(probe.model, "bold")
    write(probe.sentence)
    calls, usage = len(probe.receipts), probe.usage
    cost = "cost unknown" if probe.cost is None else money(probe.cost)
    tokens = f"{usage.prompt:,} tokens in, {usage.output:,} out"
    write(f"{calls} call{'' if calls == 1 else 's'} · {tokens} · {cost}", "dim")
