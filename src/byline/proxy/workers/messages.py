"""What a worker asks of its supervisor: one request to a connection, as a line of JSON."""

import asyncio

import msgspec
from msgspec import Struct

from byline.llm.routing import Choice
from byline.proxy.attribution.counting import CountingJob

LONGEST_LINE = 2**20
NO_METRICS = b"\n"  # From a worker that serves, while the store is away.


class ServeModel(Struct, tag=True):
    """The model stays loaded for as long as the connection is open."""

    choice: Choice


class CountTokens(Struct, tag=True):
    """It has no answer."""

    job: CountingJob


class ShowMetrics(Struct, tag=True):
    """It is answered with the metrics of all the workers."""


Request = ServeModel | CountTokens | ShowMetrics


async def send(writer: asyncio.StreamWriter, message: object) -> None:
    if writer.is_closing():
        raise ConnectionResetError
    writer.write(msgspec.json.encode(message) + b"\n")
    await writer.drain()
