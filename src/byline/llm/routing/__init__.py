"""Pure decisions, each with its reason: which model is meant, and what may be sent to it."""

from byline.llm.routing.names import Choice, choose, known_models, resolve

__all__ = ["Choice", "choose", "known_models", "resolve"]
