"""A provider that plays recorded replies."""

from tests.doubles.provider import Provider, Turn


class Player(Provider):
    """Takes any request, and answers with the bytes that it is given."""

    models = ("recorded",)

    def model_of(self, path, body):
        return "recorded"

    def key_of(self, headers):
        return self.key

    def check(self, body, headers):
        return []

    def accept(self, path, headers, body):
        self.requests.append(body)
        return self.script.pop()

    def play(self, exchange):
        self.reset()
        kind = "text/event-stream" if exchange["stream"] else "application/json"
        self.script.append(Turn(raw=(200, {"content-type": kind}, exchange["body"])))
