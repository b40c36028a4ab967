"""Talking to models: wire formats, routing, fingerprints, the local model and training policy."""
