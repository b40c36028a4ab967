"""What the fetching and serving processes tell the proxy, one JSON object to a line."""

import os
import sys
from typing import BinaryIO

import msgspec
from msgspec import Struct

from byline.core.conversation import Notice, Progress


class ServerReady(Struct, tag="listening"):
    """The model's server is listening."""

    url: str
    key: str
    on_gpu: bool


class ChildFailed(Struct, tag="gave_up"):
    """The fetching or serving process has failed."""

    reason: str


Report = Progress | Notice | ServerReady | ChildFailed


class Reporter:
    """Sends reports from a child process to the proxy."""

    def __init__(self) -> None:
        # Libraries print too, so take standard output for ourselves and send theirs to the log.
        self._pipe: BinaryIO = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def __call__(self, report: Report) -> None:
        self._pipe.write(msgspec.json.encode(report) + b"\n")
