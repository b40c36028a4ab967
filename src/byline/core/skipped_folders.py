"""The folders that walks over a workspace skip, by name.

The more harm a missed file could do, the fewer folders the walk skips.
"""

# The searches for private files and for git repositories skip only these, which are huge.
SKIPPED_BY_GUARDS = frozenset({"node_modules", "site-packages", "__pycache__"})

# Undo cannot restore what a snapshot skips, so these are all folders that a tool can regenerate.
SKIPPED_BY_SNAPSHOTS = frozenset({
    "node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".turbo",
    ".parcel-cache", ".venv", "__pycache__", ".tox", ".nox", ".mypy_cache", ".pytest_cache",
    ".ruff_cache", ".gradle",
})  # fmt: skip

# A search for text or pages skips these, unless it is started inside one.
SKIPPED_BY_SEARCH = SKIPPED_BY_GUARDS | SKIPPED_BY_SNAPSHOTS | {
    ".git", ".hg", ".svn", ".jj", ".cache", ".terraform",
}  # fmt: skip

# Snapshots and text search also skip a folder of any name that holds one of these files.
CACHE_MARKERS = frozenset({"CACHEDIR.TAG", "pyvenv.cfg"})
