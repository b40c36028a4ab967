"""Putting an experiment's thumbs and scores on one scale. No I/O."""

from collections.abc import Sequence

from byline.core.text import plural
from byline.store.ledger.experiments import Rating


def on_one_scale(ratings: Sequence[Rating]) -> tuple[list[Rating], list[str]]:
    """The ratings as they count, and a warning if any was changed or left out.

    One score of 80 would outweigh 80 thumbs. The rule is blind to the arms, so it favours none.
    """
    outside = sum(not 0 <= it.value <= 1 for it in ratings)
    if not outside:
        return list(ratings), []
    if 2 * outside <= len(ratings):
        limited = [it._replace(value=min(max(it.value, 0), 1)) for it in ratings]
        scores = plural(outside, "score")
        return limited, [f"{scores} outside 0 to 1 counted as the nearer of 0 and 1."]
    scored = [it for it in ratings if it.kind != "thumb"]
    if not (thumbs := len(ratings) - len(scored)):
        return scored, []
    return scored, [f"Most scores are not from 0 to 1, so {plural(thumbs, 'thumb')} did not count."]
