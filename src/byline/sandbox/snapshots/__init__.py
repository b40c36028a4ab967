"""What the agent changed in a workspace in each turn, and the way back."""

from byline.sandbox.snapshots.calls import OpenCall
from byline.sandbox.snapshots.scan import TooLarge
from byline.sandbox.snapshots.timeline import Snapshots
from byline.sandbox.snapshots.undoing import Restoration, Snapshot, UndoOptions

__all__ = ["OpenCall", "Restoration", "Snapshot", "Snapshots", "TooLarge", "UndoOptions"]
