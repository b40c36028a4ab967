"""The one way from tools to the network. See docs/network.md."""

from byline.network.engine import Hit, search
from byline.network.gate import Gate, Refused, Visit
from byline.network.hosts import check_entry
from byline.network.pages import Page, fetch

__all__ = ["Gate", "Hit", "Page", "Refused", "Visit", "check_entry", "fetch", "search"]
