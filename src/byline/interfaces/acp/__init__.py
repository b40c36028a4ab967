"""The Agent Client Protocol, by which editors hold conversations. See docs/editors.md."""
