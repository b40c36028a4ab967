"""Which arm of an experiment a conversation gets, and which shadows get a copy of its calls."""

from collections.abc import Callable, Iterator
from itertools import accumulate, dropwhile, takewhile

from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.config.settings import Experiment
from byline.core.conversation import Message
from byline.llm.routing.names import Choice, Trial, resolve
from byline.llm.routing.permits import CallOrigin, forbidden
from byline.llm.routing.reasoning import digest


def conversation_of(origin: CallOrigin, messages: tuple[Message, ...]) -> str:
    """A client that names no session is known by how its conversation opens."""
    if origin.session:
        return f"{origin.token}/{origin.session}" if origin.token else origin.session
    opening = [
        it.text for it in takewhile(lambda it: it.role == "user", _without_greeting(messages))
    ]
    return f"{origin.token}#{digest([origin.token, opening])[:16]}"


def is_under_way(origin: CallOrigin, messages: tuple[Message, ...]) -> bool:
    """For a client that names no session, of which the ledger cannot tell."""
    return not origin.session and any(it.role == "assistant" for it in _without_greeting(messages))


def _without_greeting(messages: tuple[Message, ...]) -> Iterator[Message]:
    return dropwhile(lambda it: it.role == "assistant", messages)


def open_to(route: str, origin: CallOrigin, settings: Settings) -> tuple[str, Experiment] | None:
    """The route's experiment, unless the caller is barred from an arm and so would bias it."""
    if origin.copies or not (found := settings.experiment_on(route)):
        return None
    is_barred = any(forbidden(resolve(arm, settings), origin, settings) for arm in found[1].arms)
    return None if is_barred else found


def place(
    name: str,
    experiment: Experiment,
    conversation: str,
    enrolled: Callable[[str, str], Trial | None],
    has_begun: bool,
) -> Trial | None:
    """An arm is for a whole conversation, so one that began before the experiment gets none."""
    arms = experiment.arms or {experiment.route: 1}  # With only shadows, the route is the arm.
    if earlier := enrolled(name, conversation):
        return earlier if earlier.arm in arms else None
    if has_begun:
        return None
    # A hash and not a random number, so that calls which come at the same moment agree.
    drawn = _share(name, conversation) * sum(arms.values())
    reached = zip(arms, accumulate(arms.values()), strict=True)
    return Trial(name, next(arm for arm, bound in reached if drawn < bound), conversation)


def shadows(trial: Trial, requested: str, settings: Settings) -> list[Choice]:
    experiment = settings.experiments[trial.experiment]
    if _share(trial.experiment, trial.conversation, "shadows") >= experiment.shadow_share:
        return []
    reason = f"it is a shadow arm in the experiment {trial.experiment}"
    return [
        replace(
            resolve(name, settings),
            requested=requested,
            reason=reason,
            trial=replace(trial, arm=name),
        )
        for name in experiment.shadows
    ]


def _share(*keys: str) -> float:
    """From 0 up to 1, and the same for the same keys."""
    return int(digest(keys)[:10], 16) / (1 << 40)
