"""Asking a lane about its models. None of these requests holds anything of a conversation."""

import asyncio
import time
from collections import defaultdict

import aiohttp
from msgspec.structs import replace

from byline.core.config import Home
from byline.core.config.listings import LaneListing, save_listing, saved_listing
from byline.core.conversation import ModelError
from byline.llm.providers.listing import decode_listing, listing_path
from byline.llm.routing import Choice
from byline.proxy import ollama
from byline.proxy.endpoint import Endpoint
from byline.proxy.upstream import ask

_PATIENCE_SECONDS = 3  # A call is waiting, and can go on without the list.
_VENDORS_SECONDS = 86_400
_RETRY_SECONDS = 600  # Also for a server that its owner may restart with another window.


def is_worth_asking(choice: Choice, for_client: bool) -> bool:
    host = choice.lane.host
    if host.cuts_prompts:
        return True
    if for_client and host.is_owner_named:  # It gives only a window, and a client keeps its own.
        return False
    return host.listing == "facts" and choice.is_guessed and "context" not in choice.stated


class LaneModels:
    """Fills in what the catalogue and the settings leave open, from the lane's own list."""

    def __init__(self, home: Home, http: aiohttp.ClientSession) -> None:
        self._home, self._http = home, http
        self._listings: dict[str, LaneListing] = {}
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def described(self, choice: Choice, endpoint: Endpoint) -> Choice:
        """`choice` itself, if the lane has nothing to add."""
        host, model = choice.lane.host, choice.model
        if host.cuts_prompts:
            if not (window := await ollama.window(self._http, endpoint)):
                return choice
            stated = model.context if "context" in choice.stated else None
            return replace(choice, model=replace(model, context=min(window, stated or window)))
        listing = self._listings.get(choice.lane_name)
        if not (listing and _is_current(listing, choice, endpoint)):
            listing = await self._recent(choice, endpoint)
        listed = listing.models.get(choice.upstream)
        return choice.as_listed(listed) if listed else choice

    async def refresh(self, name: str, endpoint: Endpoint, seconds: float) -> LaneListing:
        url = endpoint.url + listing_path(endpoint.target.kind.dialect)
        models = decode_listing(await ask(self._http, endpoint, url, seconds))
        return self._keep(name, LaneListing(endpoint.url, time.time(), models))

    async def _recent(self, choice: Choice, endpoint: Endpoint) -> LaneListing:
        name = choice.lane_name
        async with self._asking[name]:
            known = self._listings.get(name)
            if known is None or known.url != endpoint.url:
                known = saved_listing(self._home, name, choice.lane)
            if known and _is_current(known, choice, endpoint):
                self._listings[name] = known
                return known
            try:
                return await self.refresh(name, endpoint, _PATIENCE_SECONDS)
            except ModelError as error:  # If it matters, the call meets it too and reports it.
                stale = LaneListing(endpoint.url, time.time(), known.models if known else {})
                if error.failure.kind in ("unreachable", "auth"):
                    return stale
                return self._keep(name, stale)

    def _keep(self, name: str, listing: LaneListing) -> LaneListing:
        self._listings[name] = listing
        save_listing(self._home, name, listing)
        return listing


def _is_current(listing: LaneListing, choice: Choice, endpoint: Endpoint) -> bool:
    is_settled = choice.upstream in listing.models and not choice.lane.host.is_owner_named
    lifetime = _VENDORS_SECONDS if is_settled else _RETRY_SECONDS
    return listing.url == endpoint.url and listing.age < lifetime
