"""Channels: where each stands, and what came in and went out."""
