"""The one way from tools to the network. See docs/network.md."""

from byline.sandbox.network.gate import Gate, NetworkAttempt, Refused
from byline.sandbox.network.pages import Page, fetch
from byline.sandbox.network.search import Hit, search

__all__ = ["Gate", "Hit", "NetworkAttempt", "Page", "Refused", "fetch", "search"]
