"""Standard input and output, kept for the protocol alone."""

import asyncio
import os
import stat

from acp import stdio_streams

from byline.core.errors import UsageError


async def take_over_stdio() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Afterwards, whatever this process or a child prints goes to standard error."""
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        raise UsageError(
            "`byline acp` is for an editor to start, with pipes for its input and output. "
            "To talk to the agent here, use `byline chat`."
        )
    streams = await stdio_streams(limit=2**20)  # They hold copies of the descriptors.
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return streams
