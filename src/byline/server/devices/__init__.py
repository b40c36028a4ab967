"""Reaching the daemon from other devices: TLS, pairing and their credentials."""
