"""The words that mark a message as spoken or interrupted. No I/O."""

from byline.server.events import MessageEvent


def describe_speech(message: MessageEvent) -> str:
    """What follows a spoken message's text."""
    labels = ("spoken", *message.shown) if message.origin == "voice" else ()
    return "".join(f" [{label}]" for label in labels)


def interruption(heard: str) -> str:
    return f'You interrupted after "{heard}"' if heard else "You interrupted before it was spoken."
