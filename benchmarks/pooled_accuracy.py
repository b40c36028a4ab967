"""The cross-validated part of `audit_accuracy`: signals and token counts, pooled.

Only the constants are fitted, and never on a cassette that they are then tried on.
"""

import random
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from byline.llm.fingerprints import Judgement, NameClaim, likelihood
from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.likelihood import Table, built_in_table
from byline.llm.fingerprints.names import last_part
from byline.llm.fingerprints.pooling import Observation, Pooled, pool
from byline.llm.fingerprints.rules import built_in

Figures = dict[str, tuple[int, int]]  # For each, a count and what it is out of.

BIG_THREE = ("openai", "anthropic", "google")
FOLDS = 5
LANE_REPLIES = 10
_DRAWS = 20
_NO_SIGNAL = Judgement("inconclusive")
# What ChatML adds, which gateways that count for themselves assume.
_RECOUNT_CONSTANTS = {"prompt": 7, "prompt_of_two": 11}
# What one adds to a reply. The last bills as GPT-5 does, so no rule could tell it from one.
_GATEWAYS = (("o200k", 0), ("cl100k", 0), ("o200k", 4))


class Recorded(Struct, frozen=True):
    """One reply, with its answer key."""

    cassette: str
    provider: str
    name: str
    maker: str
    resold: bool
    hidden: Judgement  # By its signals, with its names, address and headers hidden.
    unchanged: Judgement
    measurement: Measurement | None


Trial = tuple[Sequence[Recorded], Table]  # Replies to pool, and a table that has not seen them.


@cache
def _template(name: str) -> str | None:
    templates = built_in_table().templates.items()
    return next((key for key, it in templates if re.search(it.names, last_part(name))), None)


def fitted(training: Iterable[Recorded]) -> Table:
    seen = (
        (template, reply.cassette, count)
        for reply in training
        if reply.measurement and (template := _template(reply.name))
        for count in reply.measurement.counts
    )
    return likelihood.fit(seen, built_in_table())


def write_constants(recorded: Sequence[Recorded]) -> None:
    lines = [
        "# Made by `python -m benchmarks.audit_accuracy RECORDINGS --fit`. For each template",
        "# and kind of count: in how many recorded conversations each constant was seen.",
    ]
    for template, kinds in fitted(recorded).constants.items():
        lines += ["", f'[constants."{template}"]']
        for kind, row in kinds.items():
            lines.append(f"{kind} = {{ {', '.join(f'{c} = {n}' for c, n in row.items())} }}")
    Path(likelihood.__file__).with_name("constants.toml").write_text("\n".join(lines) + "\n")


def _grouped(
    replies: Iterable[Recorded], key: Callable[[Recorded], Hashable]
) -> list[list[Recorded]]:
    groups = defaultdict(list)
    for reply in replies:
        groups[key(reply)].append(reply)
    return list(groups.values())


def _by_cassette(reply: Recorded) -> int:
    return zlib.crc32(reply.cassette.encode()) % FOLDS


def conversations(
    recorded: Sequence[Recorded], fold: Callable[[Recorded], Hashable] = _by_cassette
) -> list[Trial]:
    """Each model's part of each cassette, with a table from the other folds."""
    trials = []
    for held in _grouped(recorded, fold):
        table = fitted(reply for reply in recorded if fold(reply) != fold(held[0]))
        trials += [(it, table) for it in _grouped(held, lambda r: (r.cassette, r.provider, r.name))]
    return trials


def _held_out(replies: Sequence[Recorded], recorded: Sequence[Recorded]) -> Trial:
    own = {reply.cassette for reply in replies}
    return replies, fitted(reply for reply in recorded if reply.cassette not in own)


def _long_lanes(recorded: Sequence[Recorded]) -> list[list[Recorded]]:
    lanes = _grouped(recorded, lambda reply: (reply.provider, reply.name))
    return [lane for lane in lanes if len(lane) >= LANE_REPLIES]


def whole_lanes(recorded: Sequence[Recorded]) -> list[Trial]:
    """Each provider and name that has ten replies, with a table from none of its cassettes."""
    return [_held_out(lane, recorded) for lane in _long_lanes(recorded)]


def first_tens(recorded: Sequence[Recorded], only_resold: bool = False) -> list[Trial]:
    """A lane's first ten replies, had its cassettes come in a random order, with a table from
    all the other cassettes."""
    trials = []
    for lane in _long_lanes(recorded):
        if only_resold and not lane[0].resold:
            continue
        talks = _grouped(sorted(lane, key=lambda reply: reply.cassette), lambda r: r.cassette)
        shuffle = random.Random(0).sample
        for _ in range(_DRAWS):
            replies = [reply for talk in shuffle(talks, len(talks)) for reply in talk]
            trials.append(_held_out(replies[:LANE_REPLIES], recorded))
    return trials


def _singles(trials: Iterable[Trial]) -> list[Trial]:
    return [([reply], table) for replies, table in trials for reply in replies]


def _hidden(trial: Trial, name: str = "") -> Pooled:
    seen = [Observation(reply.hidden, reply.measurement) for reply in trial[0]]
    return pool(seen, [NameClaim(name)] if name else [], built_in(), trial[1])


def _accuses(trial: Trial) -> bool:
    """Under its true name, with its signals and, since they outweigh counts, without."""
    replies, table = trial
    claims = [NameClaim(replies[0].name)]
    signalled = [Observation(reply.unchanged, reply.measurement) for reply in replies]
    unsignalled = [Observation(_NO_SIGNAL, reply.measurement) for reply in replies]
    for seen in [signalled] if signalled == unsignalled else [signalled, unsignalled]:
        pooled = pool(seen, claims, built_in(), table)
        if pooled.verdict in ("mismatch", "suspect") or pooled.overbilled:
            return True
    return False


def _share(found: Iterable[bool]) -> tuple[int, int]:
    found = list(found)
    return sum(found), len(found)


def _figures(unit: str, trials: Sequence[Trial]) -> Figures:
    named = [(trial[0][0], _hidden(trial).family) for trial in trials]
    resold = [(first, family) for first, family in named if first.resold]
    return {
        f"{unit} named": _share(it == r.maker for r, it in resold if r.maker in BIG_THREE),
        f"{unit} named, other makers": _share(
            it == r.maker for r, it in resold if r.maker not in BIG_THREE
        ),
        f"{unit} wrong": _share(it not in (None, r.maker) for r, it in named),
        f"{unit} accused": _share(map(_accuses, trials)),
    }


def cross_validated(recorded: Sequence[Recorded], only_resold_tens: bool = False) -> Figures:
    """`named` is of resold replies from the three large makers. The rest are of all replies."""
    talks, whole = conversations(recorded), whole_lanes(recorded)
    return {
        **_figures("replies", _singles(talks)),
        **_figures("conversations", talks),
        **_figures("lanes after ten", first_tens(recorded, only_resold_tens)),
        **_figures("whole lanes", whole),
    }


def _without_signals(trials: Iterable[Trial]) -> list[Trial]:
    return [
        ([replace(r, hidden=_NO_SIGNAL, unchanged=_NO_SIGNAL, resold=True) for r in replies], table)
        for replies, table in trials
    ]


def _relabelled(trials: Sequence[Trial]) -> tuple[int, int]:
    """How often counts alone warn, when a model is sold as Claude, or Claude as a GPT."""
    return _share(
        _hidden(trial, "gpt-5" if trial[0][0].maker == "anthropic" else "claude-opus-4-8").verdict
        == "suspect"
        for trial in _without_signals(trials)
    )


def _recounted(trial: Trial, tokenizer: str, framing: int) -> Trial:
    def recount(reply: Recorded) -> Recorded:
        counts = [
            replace(it, billed=it.counted[tokenizer] + _RECOUNT_CONSTANTS.get(it.kind, framing))
            for it in (reply.measurement.counts if reply.measurement else ())
        ]
        return replace(reply, measurement=Measurement(tuple(counts)))

    return [*map(recount, trial[0])], trial[1]


def _unlisted(trial: Trial) -> Trial:
    """As if nothing were known of its maker: no signals, no constants and no tokenizer."""
    ((replies, table),) = _without_signals([trial])
    kept = {name: it for name, it in table.templates.items() if it.family != replies[0].maker}
    used = {template.tokenizer for template in kept.values()}

    def forget(reply: Recorded) -> Recorded:
        counts = [
            replace(it, counted={name: n for name, n in it.counted.items() if name in used})
            for it in (reply.measurement.counts if reply.measurement else ())
        ]
        return replace(reply, measurement=Measurement(tuple(counts)))

    constants = {name: it for name, it in table.constants.items() if name in kept}
    return [*map(forget, replies)], Table(kept, table.most, constants)


def report(recorded: Sequence[Recorded]) -> Iterator[tuple[str, Figures]]:
    yield f"Signals and counts, in {FOLDS} folds by cassette", cross_validated(recorded)
    apart = conversations(recorded, lambda reply: reply.provider)
    figures = _figures("replies", _singles(apart)) | _figures("conversations", apart)
    yield "With each provider left out of the fitting", figures
    units = {"conversations": conversations(recorded), "lanes": first_tens(recorded)}
    for unit, trials in units.items():
        figures = _figures(unit, _without_signals(trials))
        yield (
            "Counts alone, from every provider",
            figures
            | {
                "warned, if relabelled": _relabelled(trials),
                "the same, of OpenAI's alone": _relabelled(
                    [t for t in trials if t[0][0].maker == "openai"]
                ),
            },
        )
        others = [t for t in trials if t[0][0].resold and t[0][0].maker != "openai"]
        for tokenizer, framing in _GATEWAYS:
            yield (
                f"Other makers than OpenAI, recounted with {tokenizer} and {framing} more a reply",
                _figures(unit, [_recounted(it, tokenizer, framing) for it in others]),
            )
        misnamed = defaultdict(list)
        for trial in trials:
            misnamed[trial[0][0].maker].append(_hidden(_unlisted(trial)).family is not None)
        figures = {maker: _share(found) for maker, found in sorted(misnamed.items())}
        figures["all"] = _share(it for found in misnamed.values() for it in found)
        yield f"With its family unknown, {unit} that are given another's name", figures
