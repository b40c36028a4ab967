"""The one way from tools to the network. See docs/network.md."""

from byline.sandbox.network.gate import Gate, NetworkAttempt, Refused
from byline.sandbox.network.pages import Page, fetch
from byline.sandbox.network.search import SearchHit, search

__all__ = ["Gate", "NetworkAttempt", "Page", "Refused", "SearchHit", "fetch", "search"]
