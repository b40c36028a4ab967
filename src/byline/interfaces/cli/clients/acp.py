"""`byline acp`."""

import asyncio
import signal
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from byline.core.config import Home
from byline.interfaces.cli.options import Model, Private
from byline.interfaces.cli.paths import model_name

if TYPE_CHECKING:
    from byline.interfaces.acp.agent import SessionDefaults


def acp(
    model: Model = None,
    mode: Annotated[
        Literal["plan", "ask", "auto"] | None, typer.Option(help="The mode of new sessions.")
    ] = None,
    sandbox: Annotated[
        Literal["auto", "bubblewrap", "vm", "seatbelt", "none"] | None,
        typer.Option(case_sensitive=False, help="How the agent's commands are confined."),
    ] = None,
    private: Private = False,
    no_daemon: Annotated[
        bool, typer.Option("--no-daemon", help="Run in this process, not in `byline serve`.")
    ] = False,
) -> None:
    """Be an editor's agent, by the Agent Client Protocol.

    The editor starts this command, and speaks to it on standard input and output.
    """
    from byline.interfaces.acp.agent import SessionDefaults

    defaults = SessionDefaults(model_name(model) if model else None, mode, sandbox, private)
    asyncio.run(_serve(defaults, use_daemon=not no_daemon))


async def _serve(defaults: "SessionDefaults", use_daemon: bool) -> None:
    from byline.interfaces.acp.agent import serve
    from byline.interfaces.acp.stdio import take_over_stdio
    from byline.interfaces.cli.connection import connect_to_server

    streams = await take_over_stdio()
    async with connect_to_server(Home.locate(), calls_models=True, use_daemon=use_daemon) as link:
        serving = asyncio.create_task(serve(link.client.speaking_for("editor"), defaults, *streams))
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()
