"""The proxy's API for other agents and SDKs, which call over TCP with a token."""
