"""Which paths are private, and keeping them from every other session. See docs/privacy.md."""

from byline.sandbox.privacy.claims import Claim
from byline.sandbox.privacy.guard import Keeper

__all__ = ["Claim", "Keeper"]
