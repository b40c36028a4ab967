"""A strict UCP merchant, for every version and both transports.

    async with Merchant(version="2026-04-08", transports=("mcp",)) as merchant:
        await write_profiles(home, merchant.profiles)  # It hosts them at `profile_url`.
        merchant.fail("complete_checkout", "lose_reply")
        async with connect(Store(merchant.url), link, home, merchant.profile_url) as client: ...
        assert len(merchant.orders) == 1

`with merchant.in_thread():` serves it to blocking code and to other processes, and
`python -m tests.doubles.merchant --help` runs it alone. See `FAULTS` for the switches.
"""

from tests.doubles.merchant.catalog import CODES, PRODUCTS
from tests.doubles.merchant.checkouts import DECLINED_TOKEN, HANDLER, TOKEN
from tests.doubles.merchant.server import FAULTS, VERSIONS, Merchant

__all__ = [
    "CODES",
    "DECLINED_TOKEN",
    "FAULTS",
    "HANDLER",
    "PRODUCTS",
    "TOKEN",
    "VERSIONS",
    "Merchant",
]
