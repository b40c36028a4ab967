"""Whether a call may go to a model at all: the user's switches, and the bounds of a token."""

from fnmatch import fnmatchcase

from msgspec import Struct

from byline.core.config import Settings
from byline.core.config.settings import Budget
from byline.core.conversation import Copy, Failure, Purpose
from byline.core.conversation.receipt import Check, SpeechPurpose
from byline.core.errors import UsageError
from byline.llm.routing.names import Choice, resolve

_NO_LIMITS = Budget()


class CallOrigin(Struct, frozen=True):
    """Who makes a call, in which session, and for what purpose."""

    session: str | None = None
    parent_session: str | None = None
    token: str | None = None  # None for Byline's own agent.
    first_party_only: bool = False
    purpose: Purpose | Copy | Check | SpeechPurpose = "main"
    traceparent: str | None = None
    position: int | None = None
    copies: str | None = None


def budgets_for(token: str | None, settings: Settings) -> list[tuple[str | None, Budget]]:
    """Each with the token whose calls it counts, or None for all calls."""
    own: list[tuple[str | None, Budget]] = []
    if token and token in settings.budgets:
        own.append((token, settings.budgets[token]))
    return own if settings.budget == _NO_LIMITS else [*own, (None, settings.budget)]


def forbidden(choice: Choice, origin: CallOrigin, settings: Settings) -> Failure | None:
    if origin.first_party_only and not choice.lane.first_party:
        who = "This token" if origin.token else "A private session"
        return Failure(
            "forbidden",
            f"{who} may use first-party lanes only, and {choice.lane_name} is not one.",
        )
    for token, budget in budgets_for(origin.token, settings):
        patterns = budget.models
        if patterns is not None and not any(_matches(choice, p.lower()) for p in patterns):
            table = f"budgets.{token}" if token else "budget"
            return Failure(
                "forbidden", f"{choice.name} is not among the models that [{table}] allows."
            )
    return None


def serves_private(name: str, settings: Settings) -> bool:
    """Whether a model, or any of a route's own, is first-party. An unknown name is not."""
    try:
        route = resolve(name, settings).route
        names = settings.routes[route].models if route else (name,)
        return any(resolve(it, settings).lane.first_party for it in names)
    except UsageError:
        return False


def _matches(choice: Choice, pattern: str) -> bool:
    return fnmatchcase(choice.name.lower(), pattern) or pattern in (
        choice.lane_name,
        choice.id.lower(),
    )
