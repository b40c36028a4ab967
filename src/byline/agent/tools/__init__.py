"""The tools, a toolset to a module. See docs/add-a-tool.md."""
