"""Whether a model's output may be trained on."""

from typing import NamedTuple

from byline.core import catalog
from byline.core.config import Settings
from byline.core.conversation.eligibility import Eligibility
from byline.core.errors import UsageError
from byline.llm.routing import Choice, resolve


class ModelEvidence(NamedTuple):
    """What a receipt says of who answered."""

    model: str
    policy: str | None
    reported: str | None
    verdict: str | None
    family: str | None


def of_choice(choice: Choice, mark: bool | None, seen: ModelEvidence | None = None) -> Eligibility:
    """`mark` is the user's `trainable` setting, which outweighs the catalogue's."""
    names = [choice.id, choice.upstream, choice.priced_as, *choice.also]
    vendors = [choice.model.vendor, choice.lane.host.vendor]
    if seen:
        names.append(seen.reported or "")
        vendors.append(seen.family if seen.verdict == "unmasked" else None)
    if seen and seen.verdict == "mismatch":
        return Eligibility("mismatch")
    if mark is False:
        return Eligibility("terms")
    # Whatever it is called, a file that runs on this machine is not a closed model.
    if choice.lane.kind != "local" and catalog.is_closed(names, filter(None, vendors)):
        return Eligibility(None if mark else "closed")
    if choice.lane.first_party:
        return Eligibility(thinks=True)
    listed = catalog.find(choice.priced_as)
    return Eligibility(None if mark or (listed and listed[1].trainable) else "terms")


def of_answer(seen: ModelEvidence, then: Settings | None, now: Settings) -> Eligibility:
    """What a lane was goes by the settings of the time, since its name may have been reused."""
    try:
        choice = resolve(seen.model, then) if then else None
    except UsageError:
        choice = None
    if choice is None:
        return Eligibility("unknown")
    is_same_lane = getattr(now.all_lanes.get(choice.lane_name), "url", None) == choice.lane.url
    mark = marked(choice, now)
    return of_choice(choice, mark if is_same_lane or not mark else None, seen)


def unfit_to_train(choice: Choice, settings: Settings) -> str | None:
    """Why it cannot be a trainer's own server, if it cannot."""
    if choice.route:
        return f"{choice.route} is a route, and a trainer's server is one model."
    if not choice.lane.first_party:
        return f"A trainer's server must be first-party, and the lane {choice.lane_name} is not."
    if choice.lane.host.dialect != "chat":
        return f"A trainer's server must speak Chat, and the lane {choice.lane_name} does not."
    if of_choice(choice, marked(choice, settings)).bar == "closed":
        return (
            f"By its name or its vendor, {choice.name} is a closed model, and no trainer's own. "
            "If that is wrong, give it trainable = true in config.toml."
        )
    return None


def marked(choice: Choice, settings: Settings) -> bool | None:
    own = (it for name, it in settings.models.items() if name.lower() == choice.name.lower())
    return next((it.trainable for it in own), None)
