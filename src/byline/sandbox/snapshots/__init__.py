"""The workspace as it was before each turn, and the way back to it."""

from byline.sandbox.snapshots.timeline import Restoration, Snapshot, Snapshots

__all__ = ["Restoration", "Snapshot", "Snapshots"]
