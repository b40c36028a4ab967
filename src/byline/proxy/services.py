"""What the calls of one proxy share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from byline.core.config import Home
from byline.core.conversation import Failure, Receipt
from byline.llm.fingerprints import Examiner
from byline.llm.local.runtime import LocalRuntime
from byline.llm.routing import Choice
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.switches import switched_off
from byline.proxy.attribution.counting import TokenCounter
from byline.proxy.cancellation import CancelScope
from byline.proxy.lane_models import LaneModels
from byline.proxy.login import Logins
from byline.proxy.policy import Policy
from byline.proxy.prefix_cache import PrefixCache
from byline.proxy.private_check import PrivateCheck
from byline.proxy.recorder import Recorder
from byline.proxy.speech_models import SpeechModels
from byline.store.db.driver import Driver
from byline.store.db.reader import Reader
from byline.store.ledger import lanes
from byline.store.ledger.writer import LedgerBatch

Observer = Callable[[Receipt, Choice, CallOrigin], None]


@dataclass(frozen=True)
class ProxyServices:
    """The settings, store connections and HTTP client that all of a proxy's calls share."""

    home: Home
    policy: Policy
    reading: Reader  # Whatever uses `reader` must be called through this.
    recorder: Recorder
    http: aiohttp.ClientSession
    local: LocalRuntime
    examiner: Examiner
    lane_models: LaneModels
    speech: SpeechModels
    counter: TokenCounter
    logins: Logins = field(default_factory=Logins)
    private_check: PrivateCheck = field(default_factory=PrivateCheck)
    prefixes: PrefixCache = field(default_factory=PrefixCache)
    observers: list[Observer] = field(default_factory=list)  # Each is shown each closed receipt.
    under_way: dict[asyncio.Task[Any], CancelScope] = field(default_factory=dict)
    shadows: set[asyncio.Task[Any]] = field(default_factory=set)  # Those of `under_way`.
    # Writes that will close receipts, once a store that failed is back.
    unclosed: list[Callable[[LedgerBatch], None]] = field(default_factory=list)
    draining: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def reader(self) -> Driver:
        return self.reading.driver

    def switches(self, driver: Driver) -> dict[str, str]:
        return lanes.switches(driver) | self.policy.disabled

    def switched_off(self, choice: Choice, driver: Driver) -> Failure | None:
        """The refusal for `choice`, if a kill switch covers it."""
        return switched_off(choice, self.switches(driver))
