"""Commands that choose models, keys and routes."""
