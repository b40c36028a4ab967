"""A paired chat with the real daemon."""

from tests.support import eventually


class Chat:
    def __init__(self, telegram, read=0):
        self.telegram, self._read = telegram, read

    def next(self):
        """The bot's next message. None can be passed over unseen."""
        eventually(lambda: len(self.telegram.sent) > self._read)
        self._read += 1
        return self.telegram.sent[self._read - 1]

    def ask(self, text=None, **more):
        self.telegram.write(text, **more)
        return self.next()


def labels(message):
    rows = message.get("reply_markup", {}).get("inline_keyboard", ())
    return [key["text"] for row in rows for key in row]


def stored_bytes(home):
    return b"".join(it.read_bytes() for it in home.root.glob("byline.db*"))
