"""What the fetching and serving processes tell the proxy, one JSON object to a line."""

import os
import sys
from typing import BinaryIO

import msgspec
from msgspec import Struct

from byline.core.conversation import Notice, Progress


class Listening(Struct, tag="listening"):
    url: str
    key: str
    on_gpu: bool


class GaveUp(Struct, tag="gave_up"):
    reason: str


Report = Progress | Notice | Listening | GaveUp


class Reporter:
    def __init__(self) -> None:
        # Libraries print too, so take standard output for ourselves and send theirs to the log.
        self._pipe: BinaryIO = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def __call__(self, report: Report) -> None:
        self._pipe.write(msgspec.json.encode(report) + b"\n")
