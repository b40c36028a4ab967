"""Asking which model to use, on the first run. A key that is set never decides it unasked."""

from byline.core.config import LOCAL_DEFAULT, Home, Settings, set_default
from byline.core.config.keys import key_source
from byline.core.errors import UsageError
from byline.evals.live.offer import live_command_for
from byline.interfaces.cli.terminal.ask import ask
from byline.interfaces.cli.terminal.output import say, warn
from byline.llm.local.model_cache import (
    default_candidates,
    file_on_disk,
    machine_memory_gb,
    weights_of,
)
from byline.llm.routing import known_models


async def offer(home: Home, settings: Settings) -> None:
    local = default_candidates(settings, home.cache, machine_memory_gb()).choices
    if local and file_on_disk(home.cache, weights_of(local[0])):
        return
    offers = _providers(home, settings)
    if not offers:
        return
    if local:
        downloads = ", or failing that ".join(
            f"{c.id} ({weights_of(c).download_gb:g} GB)" for c in local
        )
        offers = {LOCAL_DEFAULT: f"stays on this machine; downloads {downloads}"} | offers

    warn("Which model should answer?")
    numbered = {str(number): name for number, name in enumerate(offers, 1)}
    for number, name in numbered.items():
        warn(f"  {number}. {name}: {offers[name]}")
    # Pressing Enter may take the local model, but never sends anything away.
    answer, default = "", "1" if local else ""
    while answer not in numbered:
        try:
            answer = await ask(f"Number{' [1]' if local else ''}:") or default
        except EOFError:
            raise UsageError("No model was chosen.") from None
    set_default(home.config, numbered[answer])
    say(f"{numbered[answer]} is now your default. `byline use MODEL` changes it.")
    if numbered[answer] != LOCAL_DEFAULT:
        say(f"To check its key, tools, images and cache: {live_command_for(numbered[answer])}")


def _providers(home: Home, settings: Settings) -> dict[str, str]:
    offers = {}
    for name, lane in settings.all_lanes.items():
        model = next((m for m in known_models(settings) if m.startswith(f"{name}/")), None)
        if model and (source := key_source(home, name, lane)):
            whose = "your own server" if lane.first_party else "a third party"
            offers[model] = f"sends what it reads to {whose}, {lane.url}, with the key in {source}"
    return offers
