"""Putting a route's models in the order in which a call tries them, each with its reason."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.config.settings import Members, Route, Rule
from byline.core.conversation import Failure, Message, Request
from byline.llm.routing import experiments
from byline.llm.routing.names import Choice, Trial, member, remembered
from byline.llm.routing.permits import CallOrigin, forbidden
from byline.llm.routing.size import estimate, tally
from byline.llm.routing.switches import switched_off


class Needs(Struct, frozen=True):
    """What a request needs of a model."""

    tools: bool = False
    images: bool = False
    tokens: int = 0

    @classmethod
    def of(cls, request: Request) -> "Needs":
        counted = tally(request.messages)
        return cls(bool(request.tools), counted.has_images, estimate(request, counted))


class Cooldown(Struct, frozen=True):
    """A pause after a failure, during which routes avoid a lane or a model."""

    seconds: float  # That are left.
    cause: str
    asked: bool  # The provider itself said to wait.


class Conditions(Struct, frozen=True):
    """The kill switches, cooldowns and history that a route's plan depends on."""

    switches: Mapping[str, str]
    cooling: Mapping[str, Cooldown]  # By lane or by LANE/ID.
    obstacle: Callable[[Choice], Failure | None]  # A missing key, or a budget.
    last_answered: Callable[[int | None], str | None]  # In this session, under that rule.
    enrolled: Callable[[str, str], Trial | None]  # By experiment and conversation.


class Candidate(Struct, frozen=True):
    """One of a route's models, and whether it can take this call."""

    choice: Choice
    weight: float
    bar: Failure | None  # Why it is never tried.
    doubt: str | None  # Why it is tried only after all the others.
    chance: float = 0  # Of being drawn, by its weight.

    @property
    def is_fit(self) -> bool:
        return not self.bar and not self.doubt


class RoutePlan(Struct, frozen=True):
    """The order in which one call tries a route's models."""

    order: list[Candidate]
    passed_over: list[Candidate]  # Those that could have been first, had they been fit.
    rule: str | None


Lead = tuple[Candidate, str]  # With the words that say why it leads.


def plan(
    wanted: Choice,
    origin: CallOrigin,
    needs: Needs,
    issuer: str | None,
    conditions: Conditions,
    settings: Settings,
    draw: float,
    history: tuple[Message, ...] | None,
) -> RoutePlan:
    """`issuer` made the history's latest reasoning. `draw` is a random number from 0 up to 1.

    With no `history`, an experiment's arms stand as for a conversation that has yet to begin.
    """
    assert wanted.route is not None
    route = settings.routes[wanted.route]
    number = next((n for n, r in enumerate(route.rules, 1) if _applies(r, origin, needs)), None)
    members: Members = route.rules[number - 1] if number else route

    session, trial, arms = conditions.last_answered(number), None, {}
    if running := experiments.open_to(wanted.route, origin, settings):
        # A rule comes before an arm, but its calls still count for the conversation's own.
        arms = {} if number else running[1].arms
        if history is not None:
            has_begun = bool(number or issuer or session) or experiments.is_under_way(
                origin, history
            )
            conversation = experiments.conversation_of(origin, history)
            trial = experiments.place(*running, conversation, conditions.enrolled, has_begun)
            arms = {trial.arm: 1} if trial and arms else {}
    if arms:
        members = Members((*arms, *members.models), arms)

    listed: list[Candidate] = []
    for name in members.models:
        choice = member(name, f"routes.{wanted.route}", settings)
        if arms and any(it.choice.name == choice.name for it in listed[: len(arms)]):
            continue  # An arm is not its own fallback.
        bar, doubt = _bar(choice, origin, conditions, settings), _doubt(choice, needs, conditions)
        listed.append(Candidate(choice, members.weights.get(name, 0), bar, doubt))

    order = partial(
        _ordered, listed, wanted, route, number, trial, bool(arms), issuer, session, draw
    )
    if trial or members.weights or not all(candidate.is_fit for candidate in listed):
        return order()
    # With nothing in the way and nothing left to chance, the plan is the same for call after call.
    key = wanted.route, wanted.requested, wanted.chooser, number, issuer, session
    return remembered(settings, key, order)


def _ordered(
    listed: list[Candidate],
    wanted: Choice,
    route: Route,
    number: int | None,
    trial: Trial | None,
    has_arms: bool,
    issuer: str | None,
    session: str | None,
    draw: float,
) -> RoutePlan:
    """`number` is that of the route's rule that listed them."""
    rule = f"rule {number} ({in_words(route.rules[number - 1])})" if number else None
    where = f"the route {wanted.route}" + (f", by its {rule}" if rule else "")
    if wanted.chooser:
        where += f"; {wanted.chooser} picked that route for this subagent"
    fit = [candidate for candidate in listed if candidate.is_fit]
    sticky = _sticky(fit, issuer, session)
    if trial and has_arms and listed[0].is_fit:
        sticky = (
            listed[0],
            f"it is this conversation's arm in the experiment {trial.experiment}, on",
        )
    lead, why = sticky or _drawn(fit, draw) or (None, "")
    order = sorted(listed, key=lambda c: (c is not lead, bool(c.bar), bool(c.doubt)))
    total = 0 if sticky else sum(candidate.weight for candidate in fit)

    def explained(candidate: Candidate) -> Candidate:
        place = "it comes first in" if candidate is listed[0] else "it comes next in"
        reason = f"{why if candidate is lead else place} {where}"
        choice = replace(
            candidate.choice, requested=wanted.requested, reason=reason, rule=number, trial=trial
        )
        chance = candidate.weight / total if total and candidate.is_fit else 0
        return replace(candidate, choice=choice, chance=chance)

    preferred, _ = _sticky(listed, issuer, session) or (None, "")
    ahead = [] if lead else listed[: listed.index(order[0])]
    missed = [c for c in order[1:] if not c.is_fit and (c is preferred or c.weight or c in ahead)]
    return RoutePlan([*map(explained, order)], missed, rule)


def _applies(rule: Rule, origin: CallOrigin, needs: Needs) -> bool:
    return (
        rule.token in (None, origin.token)
        and rule.purpose in (None, origin.purpose)
        and (rule.needs is None or getattr(needs, rule.needs))
        and (rule.above_tokens is None or needs.tokens > rule.above_tokens)
    )


def in_words(rule: Rule) -> str:
    phrases = (
        rule.token and f"token {rule.token}",
        rule.purpose and f"purpose {rule.purpose}",
        rule.needs and f"needs {rule.needs}",
        rule.above_tokens and f"above {rule.above_tokens} tokens",
    )
    return ", ".join(str(phrase) for phrase in phrases if phrase)


def _bar(
    choice: Choice, origin: CallOrigin, conditions: Conditions, settings: Settings
) -> Failure | None:
    return (
        switched_off(choice, conditions.switches)
        or forbidden(choice, origin, settings)
        or conditions.obstacle(choice)
        or _asked_to_wait(choice, conditions)
    )


def _asked_to_wait(choice: Choice, conditions: Conditions) -> Failure | None:
    for name in (choice.lane_name, choice.name):
        if (cooling := conditions.cooling.get(name)) and cooling.asked:
            message = f"{name} asked for a wait, of which {math.ceil(cooling.seconds)} s are left."
            return Failure("rate_limit", message, retry_after=cooling.seconds)
    return None


def _doubt(choice: Choice, needs: Needs, conditions: Conditions) -> str | None:
    if needs.images and (choice.model.images is False or choice.lane.kind == "local"):
        return "it cannot see images"
    if choice.model.context and needs.tokens > choice.model.context:
        return f"about {needs.tokens:,} tokens would not fit its context"
    if cooling := conditions.cooling.get(choice.lane_name):
        return f"its lane is cooling down after {cooling.cause}"
    if cooling := conditions.cooling.get(choice.name):
        return f"it is cooling down after {cooling.cause}"
    return None


def _sticky(among: list[Candidate], issuer: str | None, session: str | None) -> Lead | None:
    """The model that the conversation should stay on. Each hint is LANE/ID, or only a lane."""
    reasons = {
        "it issued this conversation's reasoning, and is in": issuer,
        "this session last used its lane, and it is in": session,
    }
    for why, earlier in reasons.items():
        if on_lane := [
            c for c in among if earlier and c.choice.lane_name == earlier.partition("/")[0]
        ]:
            return next(
                (c for c in on_lane if c.choice.name in (earlier, session)), on_lane[0]
            ), why
    return None


def _drawn(among: list[Candidate], draw: float) -> Lead | None:
    total, reached = sum(candidate.weight for candidate in among), 0.0
    for candidate in among:
        reached += candidate.weight
        if draw * total < reached:
            return candidate, f"it was drawn, with a chance of {candidate.weight / total:.0%}, from"
    return None
