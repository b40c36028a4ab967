"""Running turns on workers, through Temporal. See docs/deploy.md."""

from importlib.util import find_spec

from byline.core.errors import BylineError, lacks_extra

WORKER = "worker"  # The role in a worker's name, as it stands in the sessions that it holds.


def require_extra() -> None:
    if not find_spec("temporalio"):
        raise BylineError(lacks_extra("Temporal", "temporal"))
