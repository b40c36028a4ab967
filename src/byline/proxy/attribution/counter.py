"""The process that holds the tokenizers. Its arguments are the cache folder and its niceness.

Each line of its input is an `Exchange`, and each line of its output is the `Result` of one.
It is given no keys.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from byline.core.errors import BylineError
from byline.llm.fingerprints.counts import Measurement, measure
from byline.llm.fingerprints.tokenizers import load_tokenizers
from byline.llm.fingerprints.wire_samples import sample_of_bodies


class Exchange(Struct, frozen=True):
    """A reply and its request, as they were on the wire."""

    reply: dict[str, Any]
    request: dict[str, Any] | None


class Result(Struct, frozen=True):
    """The numbers of one exchange, if it has any, or else why they cannot be had."""

    measurement: Measurement | None = None
    problem: str | None = None


def _result(line: bytes, cache: Path) -> Result:
    try:
        exchange = msgspec.json.decode(line, type=Exchange)
        sample = sample_of_bodies([exchange.reply], exchange.request)
        return Result(measure(sample, load_tokenizers(cache)))
    except BylineError as error:
        return Result(problem=str(error))
    except Exception as error:  # Its message could quote the conversation.
        return Result(problem=f"Counting met a {type(error).__name__}.")


def main() -> None:
    with suppress(OSError):
        os.nice(int(sys.argv[2]))
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(msgspec.json.encode(_result(line, Path(sys.argv[1]))) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
