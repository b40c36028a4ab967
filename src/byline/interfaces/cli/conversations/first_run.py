"""Asking which model to use, on the first run. Nothing that is found decides it unasked."""

import asyncio
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from byline.core.config import LOCAL_DEFAULT, Home, Settings
from byline.core.config.keys import key_source
from byline.core.config.load import change_settings
from byline.core.config.remote import is_remote
from byline.core.errors import UsageError
from byline.interfaces.cli.conversations.local_servers import (
    LocalServer,
    find_servers,
    usual_addresses,
)
from byline.interfaces.cli.terminal.ask import ask
from byline.interfaces.cli.terminal.output import one_line, say, warn
from byline.llm.local.model_cache import (
    default_candidates,
    file_on_disk,
    machine_memory_gb,
    weights_of,
)
from byline.llm.routing import known_models

_OWN_SERVER = (
    "A server of your own, such as Ollama, LM Studio or vLLM, needs no download: give it a lane "
    "with first_party = true in config.toml, and run `byline use LANE/MODEL`."
)


@dataclass(frozen=True)
class _Offer:
    model: str
    description: str
    new_lane: LocalServer | None = None


async def offer(home: Home, settings: Settings, may_ask: bool) -> None:
    if is_remote():  # The models are the proxy's.
        return
    local = default_candidates(settings, home.cache, machine_memory_gb()).choices
    if local and file_on_disk(home.cache, weights_of(local[0])):
        return
    servers = await asyncio.to_thread(find_servers, usual_addresses(os.environ))
    if not servers:
        say(_OWN_SERVER)
    if not may_ask:
        _tell_of(servers)
        return
    offers = [it for server in servers for it in _served(server, settings)]
    offers += _providers(home, settings)
    if local:
        downloads = ", or failing that ".join(
            f"{c.id} ({weights_of(c).download_gb:g} GB)" for c in local
        )
        offers.insert(0, _Offer(LOCAL_DEFAULT, f"stays on this machine; downloads {downloads}"))
    if len(offers) > bool(local):
        _save(home, await _choose(offers))


def _tell_of(servers: list[LocalServer]) -> None:
    for server in servers:
        say(
            f"{server.title} is running at {server.url}, with {one_line(', '.join(server.models))}."
            " To use it in place of a download, run `byline chat` in a terminal."
        )


async def _choose(offers: list[_Offer]) -> _Offer:
    warn("Which model should answer?")
    numbered = {str(number): it for number, it in enumerate(offers, 1)}
    for number, it in numbered.items():
        warn(f"  {number}. {one_line(it.model)}: {it.description}")
    # Pressing Enter may take the local model, but never sends anything to another program.
    answer, default = "", "1" if offers[0].model == LOCAL_DEFAULT else ""
    while answer not in numbered:
        try:
            answer = await ask(f"Number{' [1]' if default else ''}:") or default
        except EOFError:
            raise UsageError("No model was chosen.") from None
    return numbered[answer]


def _save(home: Home, chosen: _Offer) -> None:
    from byline.evals.live.offer import live_command_for

    changes: dict[tuple[str, ...], object] = {("default",): chosen.model}
    if server := chosen.new_lane:
        lane = {"kind": server.kind, "base_url": server.url, "first_party": True}
        changes["lanes", chosen.model.partition("/")[0]] = lane
    change_settings(home.config, changes)
    say(f"{chosen.model} is now your default. `byline use MODEL` changes it.")
    if server and server.kind == "ollama":
        warn("Ollama's cloud models are a third party's. Byline knows them only by their names.")
    if chosen.model != LOCAL_DEFAULT:
        say(f"To check its key, tools, images and cache: {live_command_for(chosen.model)}")


def _served(server: LocalServer, settings: Settings) -> list[_Offer]:
    """A lane that the user has written is used as it is, and never changed."""
    where = f"no download; runs in your {server.title} at {server.url}"
    for name, lane in settings.lanes.items():
        if (
            urlsplit(lane.url.replace("localhost", "127.0.0.1")).netloc
            == urlsplit(server.url).netloc
        ):
            return [_Offer(f"{name}/{model}", where) for model in server.models]
    name = server.lane
    while name in settings.lanes:
        name += "-here"
    described = f"{where}, as a first-party lane"
    return [_Offer(f"{name}/{model}", described, server) for model in server.models]


def _providers(home: Home, settings: Settings) -> list[_Offer]:
    offers = []
    for name, lane in settings.all_lanes.items():
        model = next((m for m in known_models(settings) if m.startswith(f"{name}/")), None)
        if model and (source := key_source(home, name, lane)):
            whose = "your own server" if lane.first_party else "a third party"
            sent = f"sends what it reads to {whose}, {lane.url}, with the key in {source}"
            offers.append(_Offer(model, sent))
    return offers
