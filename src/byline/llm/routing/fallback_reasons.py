"""The part of a receipt's `reason` that says why earlier models of its route did not answer.

Receipts are never rewritten, so `fallback_in` must go on reading every wording used so far.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from byline.core.conversation import Failure
from byline.llm.routing.names import Choice

if TYPE_CHECKING:  # A command that only shows a reason is spared the codecs that this brings.
    from byline.llm.routing.routes import Candidate

_CLAUSES = re.compile(r"; (\S+ (?:failed|was refused|was passed over).*)")
_WHY_SKIPPED = {
    "killed": "it is switched off",
    "forbidden": "the caller may not use it",
    "rate_limit": "its provider asked for a wait",
    "budget": "a budget does not allow it",
    "throttled": "a budget does not allow it yet",
}


def passed_over(candidate: "Candidate") -> str:
    """The clause for a model that was not tried."""
    # A reason cannot be erased, so it names the failure's kind. Its message can hold a path.
    why = candidate.doubt
    if candidate.bar:
        why = _WHY_SKIPPED.get(candidate.bar.kind, "it has no key")
    return f"{candidate.choice.name} was passed over, since {why}"


def tried(choice: Choice, failure: Failure, was_refused: bool) -> str:
    """The clause for a model that failed, or that Byline refused to call."""
    verb = "was refused" if was_refused else "failed"
    return f"{choice.name} {verb} ({failure.kind})"


def with_fallback(reason: str, clauses: Sequence[str]) -> str:
    return "; ".join([reason, *clauses])


def fallback_in(reason: str) -> str | None:
    """The clauses that `with_fallback` added, if it added any."""
    found = _CLAUSES.search(reason)
    return found[1] if found else None
