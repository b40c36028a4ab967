"""Backing up a whole home, and restoring it. See docs/backups.md."""
