"""Most agents' forks keep the times of what they copy, which is then older than its session."""

from typing import Any

from byline.audit.response import seconds


def is_before(time: Any, session_start: Any) -> bool:
    return bool(session_start) and 0 < seconds(time) < seconds(session_start)
