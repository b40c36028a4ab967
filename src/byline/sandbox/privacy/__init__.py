"""Which paths are private, and keeping them from every other session. See docs/privacy.md."""

from byline.sandbox.privacy.claims import FolderLock
from byline.sandbox.privacy.guard import PrivacyGuard

__all__ = ["FolderLock", "PrivacyGuard"]
