"""Which models were shown which files, and keeping private text from them. See docs/privacy.md."""
