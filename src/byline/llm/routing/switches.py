"""What a kill switch covers."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from byline.core import catalog
from byline.core.config import DISABLE, LOCAL_DEFAULT, Settings
from byline.core.conversation import Failure
from byline.core.errors import UsageError, did_you_mean
from byline.llm.routing.names import Choice, canonical, known_models, resolve
from byline.llm.routing.speech import is_local_speech_target, local_speech_model

WATCH_SECONDS = 0.2  # How often each proxy looks at the switches on behalf of calls under way.


def switched_off(choice: Choice, switches: Mapping[str, str]) -> Failure | None:
    """The refusal for `choice`, if one of these kill switches covers it."""
    if not switches or not (targets := covering(choice).intersection(switches)):
        return None
    target = min(targets)
    why = f": {switches[target]}" if switches[target] else ""
    return Failure("killed", f"{choice.name} is switched off ({target}{why}).")


def covering(choice: Choice) -> frozenset[str]:
    """Each target that stops calls to `choice`, whatever name they were made under."""
    makers = choice.model.vendor, choice.lane.host.vendor
    known_as = choice.id, choice.upstream, choice.priced_as, *choice.also
    return _covering(choice.lane_name, known_as, makers)


@lru_cache(maxsize=1024)
def _covering(
    lane: str, known_as: tuple[str, ...], makers: tuple[str | None, ...]
) -> frozenset[str]:
    # A reseller puts the maker before the id, and a variant such as :nitro after it.
    forms = {form for name in known_as for form in (name, name.rpartition("/")[2])}
    ids = {canonical(name) for form in forms for name in (form, form.partition(":")[0])}
    vendors = {*makers, *(catalog.family(model_id).vendor for model_id in ids)}
    names = {lane, f"lane:{lane}", *ids, *(f"{lane}/{model_id}" for model_id in ids)}
    names |= {form.lower() for vendor in vendors if vendor for form in (vendor, f"vendor:{vendor}")}
    if lane == "local" and ids.intersection(catalog.default_local_ids()):
        names.add(LOCAL_DEFAULT)
    return frozenset(names)


def target_for(typed: str, settings: Settings) -> str:
    """A target's normal form. A typo raises, or the user would think that calls had stopped."""
    word = typed.strip().lower()
    if re.search(r"[*?]", word):
        raise UsageError("A target cannot be a pattern. Name a lane, a vendor or one model.")
    lanes, vendors = set(settings.all_lanes), _vendors(settings)
    if word in {*lanes, *vendors, *(f"lane:{n}" for n in lanes), *(f"vendor:{n}" for n in vendors)}:
        return word
    if is_local_speech_target(word):
        return word
    if word in settings.aliases or word in settings.routes or word.partition("/")[0] in lanes:
        choice = resolve(typed, settings)
        if choice.route:
            raise UsageError(
                f"{choice.route} is a route. Name a model in it: see `byline explain "
                f"{choice.route}`."
            )
        return f"{choice.lane_name}/{canonical(choice.id)}"
    known = known_models(settings)
    ids = {name.partition("/")[2].lower() for name in known}
    if word in ids or catalog.find(word) or ("/" not in word and catalog.family(word).vendor):
        return canonical(word)
    advice = did_you_mean(word, [*lanes, *vendors, *known])
    raise UsageError(f"{typed!r} is no lane, vendor or model.{advice}")


def scope_in_words(target: str, settings: Settings) -> str:
    """What a switch covers. A bare name may be both a lane's and a vendor's."""
    sort, _, name = target.rpartition(":")
    if sort not in ("lane", "vendor"):
        sort, name = "", target
    scopes = []
    if sort == "lane" or (not sort and name in settings.all_lanes):
        scopes.append(f"every model on the lane {name}")
    if sort == "vendor" or (not sort and name in _vendors(settings)):
        scopes.append(f"every model that {name} makes or hosts, on any lane")
    lane, slash, model_id = target.partition("/")
    one = f"{model_id} on the lane {lane} only" if slash else f"the model {target}, on any lane"
    return ", and ".join(scopes) or one


def printable(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def covered(target: str, names: Iterable[str], settings: Settings) -> list[str]:
    """Those of `names` that a switch would stop."""
    stopped = []
    for name in dict.fromkeys(names):
        with suppress(UsageError):  # Its lane may be gone.
            if target in covering(local_speech_model(name, settings) or resolve(name, settings)):
                stopped.append(name)
    return stopped


def disabled_by(variable: str, settings: Settings) -> dict[str, str]:
    """The targets in the environment's variable, each with its reason."""
    try:
        return {
            target_for(word, settings): f"set in {DISABLE}"
            for word in re.findall(r"[^,\s]+", variable)
        }
    except UsageError as error:
        raise UsageError(f"{DISABLE}: {error}") from None


def _vendors(settings: Settings) -> set[str]:
    named = [entry.vendor for entry in catalog.entries().values()]
    named += [model.vendor for model in settings.models.values()]
    return {vendor.lower() for vendor in named if vendor}
