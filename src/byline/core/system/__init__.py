"""Small helpers over the operating system: files, locks and child processes."""
