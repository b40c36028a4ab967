"""Serves the merchant on loopback, and prints its address.

GET /testing/orders lists the orders that were placed. POST /testing/fail takes
{"operation": ..., "fault": ...}.
"""

import argparse
import asyncio
from pathlib import Path

from tests.doubles.merchant import VERSIONS, Merchant


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", choices=VERSIONS, default=VERSIONS[-1])
    parser.add_argument("--transport", choices=["rest", "mcp"], default="rest")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--profiles", type=Path, help="a folder to host at /agent")
    parser.add_argument("--no-validation", action="store_true")
    given = parser.parse_args()
    merchant = Merchant(
        given.version,
        (given.transport,),
        validate=not given.no_validation,
        port=given.port,
        profiles=given.profiles,
    )
    async with merchant:
        print(merchant.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
