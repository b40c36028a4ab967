"""Commands that serve other agents and SDKs through the proxy."""
