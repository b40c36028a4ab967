"""Running sessions behind an HTTP API: for `byline serve`, or for the length of one command."""
