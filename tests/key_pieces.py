"""For tests of a key that a provider streams back."""

from tests.doubles import chat, gemini, messages, responses


def stream_in_fours(monkeypatch):
    def fours(text):
        return [text[n : n + 4] for n in range(0, len(text), 4)]

    for double in (chat, gemini, messages, responses):
        monkeypatch.setattr(double, "pieces", fours)


def pieces_of_key_in(text, key):
    """Any eight characters in a row of the key's secret part, or four that are a whole string."""
    secret = key[-32:]
    long = [secret[n : n + 8] for n in range(len(secret) - 7)]
    short = [f'"{secret[n : n + 4]}"' for n in range(len(secret) - 3)]
    return [piece for piece in long + short if piece in text]
