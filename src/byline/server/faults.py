"""What is said of an error that ends a turn."""

import logging

from byline.core.errors import BylineError, describe


def in_words(raised: Exception, session: str) -> str:
    error: BaseException = raised
    while isinstance(error, ExceptionGroup):  # From a subagent.
        error = error.exceptions[0]
    if isinstance(error, BylineError | OSError):
        return describe(error)
    logging.getLogger(__name__).error("Session %s met a fault", session, exc_info=raised)
    return f"Byline met a {type(error).__name__}, which is a fault of its own."
