"""Recognising a file's text in other text, by digests of its pieces. No I/O."""
