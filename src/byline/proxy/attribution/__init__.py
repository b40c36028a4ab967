"""Between calls: counting tokens, and warning of what a lane serves. See docs/fingerprints.md."""
