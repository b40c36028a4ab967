"""Which paths are private, and keeping them from every other session. See docs/privacy.md."""

from byline.privacy.claims import Claim
from byline.privacy.keeper import Keeper

__all__ = ["Claim", "Keeper"]
