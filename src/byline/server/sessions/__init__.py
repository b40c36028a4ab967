"""The session service: send, subscribe, decide and cancel."""
