"""`byline proxy --workers N`: several proxies on one port, under a supervisor."""
