"""Writing to the terminal and reading from it."""
