"""`byline doctor --live`: asking first, and then running the check through a proxy."""

import asyncio
import getpass
import socket
from contextlib import suppress
from functools import partial

from byline import __version__
from byline.agent.proxy_client import ProxyClient
from byline.core.config import Home, Settings, load_settings
from byline.core.config.keys import key_variable, obstacle
from byline.core.conversation import Receipt, Usage
from byline.core.errors import BylineError, UsageError
from byline.evals.live.redaction import ReportRedactor
from byline.evals.live.report import LiveReport
from byline.evals.live.runner import LiveCheck, LiveRun
from byline.interfaces.cli.connection import daemon_is_running
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.models import live_output
from byline.interfaces.cli.models.names import usable_name
from byline.interfaces.cli.terminal.ask import ask
from byline.interfaces.cli.terminal.output import is_interactive, say, warn, write_json
from byline.interfaces.cli.terminal.status import StatusLine
from byline.llm.routing import Choice, resolve
from byline.llm.routing.names import members
from byline.proxy.launch import OwnProxy
from byline.server import environment
from byline.server.api.client import ApiClient
from byline.store import Database
from byline.store.ledger.receipts import find_receipts


def check_model(home: Home, typed: str, *, ask_first: bool, as_json: bool = False) -> bool:
    """Whether the check ran and found no fault."""
    settings = load_settings(home.config)
    check = LiveCheck(_one_model(typed, settings), settings)
    choice = check.choice
    redactor = ReportRedactor(choice, _local_names())
    live_output.show_ceiling(redactor.model_name(choice.name), check.ceiling, choice)
    can_spend = not obstacle(home, choice.lane_name, choice.lane)
    if ask_first and can_spend and is_interactive() and not asyncio.run(agrees()):
        say("Nothing was sent.")
        return False
    with open_store(home) as database:
        return asyncio.run(_run(home, database, check, redactor, as_json))


def _one_model(typed: str, settings: Settings) -> str:
    name = usable_name(typed, settings)
    if route := resolve(name, settings).route:
        held = list(dict.fromkeys(it.name for it in members(route, settings)))
        raise UsageError(
            f"{route} is a route, which holds {', '.join(held)}. Name one of them, as in "
            f"`byline doctor --live {held[0]}`."
        )
    return name


def _local_names() -> list[str]:
    names = [socket.gethostname()]
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names.append(getpass.getuser())
    return [it for it in names if it not in ("root", "user", "localhost")]


async def agrees() -> bool:
    try:
        return await ask("Run it? [y/N]") in ("y", "yes")
    except EOFError:
        return False


async def _run(
    home: Home, database: Database, check: LiveCheck, redactor: ReportRedactor, as_json: bool
) -> bool:
    choice, status, results = check.choice, StatusLine(), []
    model = redactor.model_name(choice.name)
    await _warn_if_daemon_differs(home, choice)
    if not as_json:
        live_output.show_heading(model, choice)
    async with OwnProxy(home) as proxy:
        client = ProxyClient(proxy.address, home.log)
        run = LiveRun(check, client, redactor, partial(_receipt, database), status.follow)
        try:
            async for result in run.results(lambda name: status.wait(f"Checking {name}")):
                status.clear()
                results.append(result)
                if not as_json:
                    live_output.show_result(result)
        finally:
            status.clear()
    costs = [it.cost for it in run.receipts]
    report = LiveReport(
        version=__version__,
        model=model,
        kind=choice.lane.kind,
        ok=all(it.status != "fault" for it in results),
        checks=results,
        at_most=check.ceiling,
        receipts=[it.id for it in run.receipts],
        usage=sum((it.usage for it in run.receipts), Usage()),
        cost=None if None in costs else round(sum(filter(None, costs)), 10),
    )
    if as_json:
        write_json(report)
    else:
        live_output.show_ending(report)
    return report.ok


def _receipt(database: Database, receipt: str) -> Receipt | None:
    return next(iter([*find_receipts(database, receipt=receipt)]), None)


async def _warn_if_daemon_differs(home: Home, choice: Choice) -> None:
    """The check runs in this shell's environment, so it can pass where the daemon would fail."""
    if not daemon_is_running(home):
        return
    with suppress(BylineError):
        daemons = await ApiClient(home.daemon_socket()).get(dict[str, str | None], "environment")
        variable = key_variable(choice.lane_name, choice.lane)
        if variable in environment.lacking(daemons):
            warn(f"The daemon lacks this shell's {variable}, so its own calls may fare otherwise.")
