"""Pooled verdicts, worked out from the ledger when they are asked for."""

from collections.abc import Callable, Hashable, Iterable
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from byline.core import catalog
from byline.core.config import Settings
from byline.core.errors import UsageError
from byline.llm.fingerprints import NameClaim, Rules
from byline.llm.fingerprints.lane_verdict import LaneVerdict, judge_lane
from byline.llm.fingerprints.names import families_named
from byline.llm.fingerprints.pooling import Pooled, pool
from byline.llm.fingerprints.probing.result import Probe
from byline.llm.fingerprints.rules import built_in
from byline.llm.fingerprints.verdict import families_claimed
from byline.llm.routing import resolve
from byline.store.db.driver import Driver
from byline.store.ledger import lane_alerts, replies

Judge = Callable[..., LaneVerdict]  # It takes what `judge_lane` does.

# By model and families, since `seen` goes by the built-in ones and the ledger by the user's.
_last_verdicts: dict[Hashable, tuple[bytes, LaneVerdict]] = {}


class ConversationVerdict(Pooled, frozen=True, kw_only=True):
    """The verdict on one model's replies in one conversation."""

    model: str

    @property
    def warns(self) -> bool:
        return self.verdict in ("mismatch", "suspect") or self.overbilled > 0


class Attribution(Struct, frozen=True):
    """A model of another name whose evidence points to a maker."""

    model: str
    family: str

    def in_words(self) -> str:
        return (
            f"Evidence from {self.model} has been consistent with {self.family}, "
            "so what it was shown is included."
        )


def lane_verdicts(
    driver: Driver,
    settings: Settings,
    rules: Rules,
    models: Iterable[str] | None = None,
    judge: Judge | None = None,
) -> list[LaneVerdict]:
    """Of these models, or of every one that has answered. Those with warnings come first."""
    found = []
    for model in replies.models_called(driver) if models is None else models:
        calls, sample = replies.replies_of_model(driver, model)
        if (probes := _probes(driver, model)) or sample:
            evidence = calls, sample, probes, _claim(model, settings)
            found.append(_judged(judge or judge_lane, model, evidence, rules))
    return sorted(found, key=lambda it: (not it.warnings, it.model))


def conversation_verdicts(
    driver: Driver, settings: Settings, rules: Rules, session: str, token: str | None = None
) -> list[ConversationVerdict]:
    """One for each model that has answered in it."""
    found = []
    for model in replies.models_of_conversation(driver, session, token):
        if own := replies.replies_of_conversation(driver, model, session, token):
            pooled = pool([it.observation for it in own], [_claim(model, settings)], rules)
            found.append(ConversationVerdict(**asdict(pooled), model=model))
    return found


def attributed_to(
    driver: Driver, settings: Settings, vendor: str, among: set[str]
) -> list[Attribution]:
    """Those of these models whose evidence points to the vendor, or ever did at a review."""
    rules = built_in()
    families = {vendor} | {
        it for it in rules.families if (catalog.family(it).vendor or "").lower() == vendor
    }
    found = {(it, family) for family in families for it in replies.unmasked_as(driver, family)}
    is_maker = families & rules.families.keys()  # Or else it is a lane or a model.
    found |= _makers(driver, settings, among if is_maker else set())
    return [Attribution(*it) for it in sorted(found) if it[0] in among and it[1] in families]


def other_makers(
    driver: Driver, settings: Settings, models: set[str]
) -> dict[str, tuple[str, ...]]:
    """For each model, the makers that its evidence has pointed to and its name does not give.

    A name that gives none stands for its `upstream` and `vendor`.
    """
    rules, found = built_in(), _makers(driver, settings, models)
    others = {}
    for model in models:
        makers = {maker for name, maker in found if name == model}
        named = families_named(model, rules.families)
        given = named or families_claimed(_claim(model, settings), rules)
        others[model] = tuple(sorted(makers - given))
    return others


def _makers(driver: Driver, settings: Settings, judged: set[str]) -> set[tuple[str, str]]:
    """Each model with each of its makers: from past reviews, and afresh for those in `judged`."""
    verdicts = lane_verdicts(driver, settings, built_in(), judged)
    now = {(it.model, maker) for it in verdicts for maker in it.makers}
    return now.union(lane_alerts.makers_seen(driver))


def _judged(judge: Judge, model: str, evidence: tuple[Any, ...], rules: Rules) -> LaneVerdict:
    """As `judge`, which is not run again on the same evidence."""
    digest = blake2b(msgspec.json.encode(evidence)).digest()
    key = model, *rules.families.items()
    if not (last := _last_verdicts.get(key)) or last[0] != digest:
        last = _last_verdicts[key] = digest, judge(model, *evidence, rules)
    return last[1]


def _probes(driver: Driver, model: str) -> list[Probe]:
    """The latest that ended, in time order."""
    query = "SELECT result FROM probes WHERE model = ? AND outcome != 'failed' ORDER BY time DESC"
    rows = driver.run(f"{query} LIMIT ?", model, replies.LATEST)
    return [msgspec.json.decode(result, type=Probe) for (result,) in reversed(rows)]


def _claim(model: str, settings: Settings) -> NameClaim:
    try:
        return NameClaim.of(resolve(model, settings))
    except UsageError:  # Its lane has left the settings.
        return NameClaim(model.partition("/")[2])
