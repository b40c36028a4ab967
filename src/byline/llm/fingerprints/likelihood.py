"""From token counts to how probable each maker is.

A billed count is the text's length under the maker's tokenizer, plus a constant for its template.
Replies that are pooled mostly share that constant, so seeing it again adds little, and what tells
is the same constant over different texts. The other candidates are makers that are not
known, whose counts come near one tokenizer's without matching them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from byline.llm.fingerprints.counts import Count

_UNKNOWN_PRIOR = 4  # On the scale of the templates' `prior`.
_CONSTANTS = np.arange(-8, 100)
_SHARING = 0.8  # Of the counts in a pool, those that have its constant.
_DISCOUNT = 0.5  # Off each constant's tally, since one that was seen once may be chance.
_UNSEEN = 2  # As if so many more conversations had had a constant that is not in the table.
# By how many tokens a count is off on average: at least, and for each token of text. A model does
# not always write the tokens that its tokenizer would, and all tokenizers are much alike.
_OWN_ERROR = (0.01, 0.002)
_UNKNOWN_ERROR = (0.1, 0.01)
_MOST_COUNTS = 200

_Array = NDArray[np.float64]


class Template(Struct, frozen=True):
    """Models that share a tokenizer and constants. counts.toml explains each field."""

    family: str
    tokenizer: str
    names: str
    prior: float
    approximate: bool = False


class Table(Struct, frozen=True):
    """What is known of how makers count."""

    templates: dict[str, Template]
    most: dict[str, int]
    # By template and kind: in how many conversations each constant was seen.
    constants: dict[str, dict[str, dict[str, int]]]


class Probabilities(Struct, frozen=True):
    """What `families` is short of 1 is the probability of a maker or a template that is unknown."""

    families: dict[str, float]
    resembling: dict[str, float]  # Of an unknown one whose counts are near this family's.


@cache
def built_in_table() -> Table:
    folder = files("byline.llm.fingerprints")
    written = (
        folder.joinpath(name).read_text("utf-8") for name in ("counts.toml", "constants.toml")
    )
    return msgspec.toml.decode("\n".join(written), type=Table)


def telling(counts: Iterable[Count], table: Table) -> list[Count]:
    """The latest of those that say something of a tokenizer, with each text once."""
    distinct = {
        (count.kind, *sorted(count.counted.items())): count
        for count in counts
        if count.counted
        and count.billed - max(count.counted.values()) <= table.most.get(count.kind, -np.inf)
    }
    return list(distinct.values())[-_MOST_COUNTS:]


def probabilities(counts: Sequence[Count], table: Table) -> Probabilities:
    """Only the tokenizers that made all of `counts` are candidates."""
    names = [name for name in counts[0].counted if all(name in it.counted for it in counts)]
    templates = {name: it for name, it in table.templates.items() if it.tokenizer in names}
    if not templates:
        return Probabilities({}, {})
    known = np.log([template.prior for template in templates.values()])
    approximate = [template.approximate for template in templates.values()]
    unknown = np.full(len(names), np.log(_UNKNOWN_PRIOR / len(names)))
    for kind in {count.kind for count in counts}:
        alike = [count for count in counts if count.kind == kind]
        billed = np.array([count.billed for count in alike])
        counted = np.array([[count.counted[name] for count in alike] for name in names])
        usual = {
            name: _usual_constants(*kinds.get(kind, {}).items())
            for name, kinds in table.constants.items()
        }
        anyones = _anyones_constants(usual.values(), table.most[kind])
        near = _chances(billed, counted, _UNKNOWN_ERROR)
        stray = (near @ anyones).mean(axis=0) + 1e-12
        unknown += _log_likelihood(near, anyones, (near @ anyones + stray) / 2)

        rows = [names.index(template.tokenizer) for template in templates.values()]
        exact = _chances(billed, counted[rows], _OWN_ERROR)
        exact[approximate] = near[rows][approximate]
        own = np.array([usual.get(name, 0 * anyones) for name in templates])
        other = 1 - own.sum(axis=1, keepdims=True)
        alone = (exact * own[:, None]).sum(axis=2) + other * stray
        known += _log_likelihood(exact, own + other * anyones, alone)

    total = np.logaddexp.reduce([*known, *unknown])
    near_to = dict(zip(names, np.exp(unknown - total), strict=True))
    found = Probabilities(defaultdict(float), defaultdict(float))
    for template, score in zip(templates.values(), known, strict=True):
        if not template.approximate:
            found.families[template.family] += float(np.exp(score - total))
    for family, tokenizer in {(it.family, it.tokenizer) for it in templates.values()}:
        found.resembling[family] += float(near_to[tokenizer])
    return found


def _log_likelihood(chances: _Array, constants: _Array, alone: _Array) -> _Array:
    """For each candidate, summed over what the shared constant may be.

    `alone` is the chance of each count if it does not have that constant.
    """
    each = _SHARING * chances + (1 - _SHARING) * alone[..., None]
    return np.asarray(np.logaddexp.reduce(np.log(constants) + np.log(each).sum(axis=1), axis=1))


def _chances(billed: NDArray[np.int_], counted: NDArray[np.int_], error: Sequence[float]) -> _Array:
    """Of each bill, by candidate, count and constant. Errors are two-sided and geometric."""
    mean = (error[0] + error[1] * counted)[..., None]
    ratio = mean / (1 + np.hypot(1, mean))
    off = np.abs((billed - counted)[..., None] - _CONSTANTS)
    return np.asarray((1 - ratio) / (1 + ratio) * np.exp(np.log(ratio) * off))


@cache
def _usual_constants(*seen: tuple[str, int]) -> _Array:
    """The chance of each constant. What is short of 1 is the chance of a new one."""
    usual = np.zeros(len(_CONSTANTS))
    for constant, times in seen:
        usual[int(constant) - _CONSTANTS[0]] = times - _DISCOUNT
    return usual / (sum(times for _, times in seen) + _UNSEEN)


def _anyones_constants(usual: Iterable[_Array], most: int) -> _Array:
    """A new template is like one of the known ones, or else has any constant, likelier if small."""
    broad = 1 / (np.abs(_CONSTANTS) + most / 8) ** 2
    chances = sum(usual, _UNSEEN * broad / broad.sum())
    return np.asarray(chances / chances.sum())


def fit(seen: Iterable[tuple[str, str, Count]], table: Table) -> Table:
    """`table` with the constants of `seen`, which is of templates, conversations and counts."""
    once = {
        (name, count.kind, count.billed - count.counted[table.templates[name].tokenizer], where)
        for name, where, count in seen
    }
    constants: dict[str, dict[str, dict[str, int]]] = {}
    for (name, kind, constant), times in sorted(Counter(key[:3] for key in once).items()):
        if _CONSTANTS[0] <= constant <= table.most[kind]:
            constants.setdefault(name, {}).setdefault(kind, {})[str(constant)] = times
    return Table(table.templates, table.most, constants)
