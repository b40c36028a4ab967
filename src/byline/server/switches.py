"""Switching calls to a lane, a vendor or a model off and on, for the command line and the page."""

from collections.abc import Callable

from byline.core.errors import UsageError
from byline.llm.routing.switches import printable
from byline.store import Database
from byline.store.ledger import lanes


def kill(database: Database, target: str, reason: str) -> None:
    """`target` is spelt as `target_for` returns it."""
    database.change(lanes.switch, "kill", target, printable(reason))
    database.kind.wait_for_receipts()


def revive(database: Database, typed: str, reason: str, find_target: Callable[[str], str]) -> str:
    """Lifts a target's switch and ends its cooldowns. Returns the target.

    `find_target` is asked only if no switch has the name as typed, so that a switch can still be
    lifted after its lane has left the settings.
    """
    off = database.query(lanes.switches)
    as_typed = [name for name in (typed, typed.lower(), f"lane:{typed.lower()}") if name in off]
    target = as_typed[0] if as_typed else find_target(typed)
    if not database.change(lanes.end_cooldowns, target) and target not in off:
        others = f" These are: {', '.join(off)}." if off else ""
        raise UsageError(f"{target} is not switched off.{others}")
    database.change(lanes.switch, "revive", target, printable(reason))
    return target
