"""The folder for what can be fetched or worked out again."""

import os
from pathlib import Path

import platformdirs

from byline.core.system.files import expand


def cache_folder() -> Path:
    return expand(os.environ.get("BYLINE_CACHE") or platformdirs.user_cache_dir("byline")).resolve()
