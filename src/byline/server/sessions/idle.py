"""Freeing what idle sessions keep: their sandbox's network, connectors and virtual machine."""

import time

from byline.server.sessions.runner import SessionRunner

IDLE_SECONDS = 600
MOST_IDLE = 8  # Sessions that keep their runtime, so that their next turn starts at once.


async def close_idle(runners: dict[str, SessionRunner]) -> None:
    """Never touches a session with a turn or a background process running."""
    for runner in list(runners.values()):
        is_old = time.monotonic() - runner.last_used > IDLE_SECONDS
        if is_old and not runner.is_in_use and runners.get(runner.id) is runner:
            await runners.pop(runner.id).close()
    idle = [runner for runner in runners.values() if runner.runtime and not runner.is_working]
    # One that somebody is watching is the likeliest to be used again.
    idle.sort(key=lambda runner: (runner.is_in_use, runner.last_used), reverse=True)
    for runner in idle[MOST_IDLE:]:
        await runner.close_runtime_if_idle()
