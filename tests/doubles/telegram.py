"""Telegram's Bot API for one bot, with its limits, and the people who write to it."""

import itertools
import json
import re
import secrets
import threading
import time
from contextlib import suppress
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.doubles.provider import Rejected, only_fields, require

ANN, EVE = 1001, 2002
_CONFLICT = "Conflict: terminated by other getUpdates request"
_LARGEST_DOWNLOAD, _LARGEST_UPLOAD = 20 * 2**20, 50 * 2**20


class Telegram:
    def __init__(self, bot=7001):
        self.bot, self.token = bot, f"{bot}:{secrets.token_urlsafe(26)}"
        self.sent = []  # The bot's messages, as it gave them, each with its `message_id`.
        self.updates = []  # Those that have not been acknowledged.
        self.rejections = []
        self.flood_waits = []  # For each, one message is refused with that `retry_after`.
        self.early = 0  # Messages that came within such a wait.
        self.has_webhook = False
        self.answered_presses = []
        self.on_poll = lambda: None  # Called after it has acknowledged.
        self._files, self._chats, self._presses = {}, set(), set()
        self._numbers, self._update_ids = itertools.count(1), itertools.count(500)
        self._quiet_until, self._poller = 0, None
        self._changed = threading.Condition()
        handler = type("Handler", (_Handler,), {"telegram": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    # What people do:

    def write(self, text=None, sender=ANN, chat=None, is_bot=False, reply_to=None, **more):
        message = self._message(chat or sender) | {"from": _user(sender, is_bot)} | more
        message |= {"text": text} if text else {}
        message |= {"reply_to_message": {"message_id": reply_to["message_id"]}} if reply_to else {}
        self._chats.add(chat or sender)
        self._publish(message=message)

    def file(self, data, **more):
        """For a message's `document` or `voice`, or one size of its `photo`."""
        self._files[file_id := secrets.token_urlsafe(12)] = data
        return {"file_id": file_id, "file_unique_id": file_id[:8], "file_size": len(data)} | more

    def press(self, question, label, sender=ANN, chat=None):
        rows = question["reply_markup"]["inline_keyboard"]
        (data,) = (key["callback_data"] for row in rows for key in row if key["text"] == label)
        message = self._message(chat or sender) | {"message_id": question["message_id"]}
        self._presses.add(press := str(secrets.randbits(60)))
        query = {"id": press, "from": _user(sender), "message": message, "data": data}
        self._publish(callback_query=query)

    def renumber(self, start):
        """As it does after a week with no updates."""
        self._update_ids = itertools.count(start)

    # The API:

    def call(self, method, given):
        methods = {
            "getMe": lambda _: _user(self.bot, True) | {"username": "byline_test_bot"},
            "getUpdates": self._get_updates,
            "sendMessage": self._send_message,
            "sendDocument": self._send_document,
            "getFile": self._get_file,
            "answerCallbackQuery": self._answer_press,
            "editMessageReplyMarkup": self._edit_buttons,
        }
        require(method in methods, "Not Found", 404)
        with self._changed:
            return methods[method](given)

    def download(self, path):
        require(data := self._files.get(path.removeprefix("documents/")), "Not Found", 404)
        return data

    def _get_updates(self, given):
        only_fields(given, "offset limit timeout allowed_updates", "getUpdates")
        require(not self.has_webhook, "Conflict: can't use getUpdates while webhook is active", 409)
        self._poller = me = object()
        self._changed.notify_all()
        deadline = time.monotonic() + given.get("timeout", 0)
        while True:
            require(self._poller is me, _CONFLICT, 409)
            self.updates[:] = [
                it for it in self.updates if it["update_id"] >= given.get("offset", 0)
            ]
            self.on_poll()
            if self.updates or not self._changed.wait(max(deadline - time.monotonic(), 0)):
                return self.updates[: given.get("limit", 100)]

    def _send_message(self, given):
        known = "chat_id text entities link_preview_options reply_markup reply_parameters"
        only_fields(given, known, "sendMessage")  # With parse_mode, a stray * would be refused.
        text = given.get("text", "")
        require(text.strip(), "Bad Request: message text is empty")
        require((length := len(text.encode("utf-16-le")) // 2) <= 4096, "message is too long")
        for entity in given.get("entities", ()):
            is_within = 0 <= entity["offset"] < entity["offset"] + entity["length"] <= length
            require(is_within, "Bad Request: can't parse entities")
        for row in given.get("reply_markup", {}).get("inline_keyboard", ()):
            for key in row:
                require(1 <= len(key["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")
        has_link = re.search(r"\w\.[a-z]{2,}", text)
        is_disabled = given.get("link_preview_options", {}).get("is_disabled")
        return self._deliver(given | {"previewed": bool(has_link and not is_disabled)})

    def _send_document(self, given):
        name, data = given["document"]
        require(data, "Bad Request: file must be non-empty")
        require(len(data) <= _LARGEST_UPLOAD, "Request Entity Too Large", 413)
        return self._deliver({"chat_id": given["chat_id"], "text": "", "name": name, "data": data})

    def _deliver(self, message):
        require(int(message["chat_id"]) in self._chats, "Bad Request: chat not found")
        if (left := self._quiet_until - time.monotonic()) > 0:
            self.early += 1
            raise _Flooded(int(left) + 1)
        if self.flood_waits:
            self._quiet_until = time.monotonic() + self.flood_waits[0]
            raise _Flooded(self.flood_waits.pop(0))
        made = self._message(int(message["chat_id"]))
        self.sent.append(message | {"message_id": made["message_id"]})
        return made

    def _get_file(self, given):
        require(data := self._files.get(given["file_id"]), "Bad Request: invalid file_id")
        require(len(data) <= _LARGEST_DOWNLOAD, "Bad Request: file is too big")
        return {"file_id": given["file_id"], "file_path": f"documents/{given['file_id']}"}

    def _answer_press(self, given):
        require(given["callback_query_id"] in self._presses, "Bad Request: query ID is invalid")
        self.answered_presses.append(given["callback_query_id"])
        return True

    def _edit_buttons(self, given):
        found = [it for it in self.sent if it["message_id"] == given["message_id"]]
        require(found, "Bad Request: message to edit not found")
        require(not found[0].get("closed"), "Bad Request: message is not modified")
        found[0]["closed"] = not given.get("reply_markup")
        return self._message(int(given["chat_id"]))

    def _message(self, chat):
        place = {"id": chat, "type": "private" if chat > 0 else "supergroup"}
        return {"message_id": next(self._numbers), "date": int(time.time()), "chat": place}

    def _publish(self, **update):
        with self._changed:
            self.updates.append({"update_id": next(self._update_ids)} | update)
            self._changed.notify_all()


class _Flooded(Rejected):
    def __init__(self, seconds):
        super().__init__(f"Too Many Requests: retry after {seconds}", 429)
        self.seconds = seconds


def _user(number, is_bot=False):
    return {"id": number, "is_bot": is_bot, "first_name": "Ann" if number == ANN else "Eve"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # The daemon was killed.
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        is_file, token, rest = re.fullmatch(r"(/file)?/bot([^/]*)/(.*)", self.path).groups()
        try:
            require(token == self.telegram.token, "Unauthorized", 401)
            if is_file:
                return self._reply(200, self.telegram.download(rest))
            status, answer = (
                200,
                {"ok": True, "result": self.telegram.call(rest, self._parse(body))},
            )
        except Rejected as error:
            status = error.status
            answer = {"ok": False, "error_code": status, "description": error.message}
            if isinstance(error, _Flooded):
                answer["parameters"] = {"retry_after": error.seconds}
            elif status == 400:
                self.telegram.rejections.append(error.message)
        return self._reply(status, json.dumps(answer).encode())

    do_GET = do_POST

    def _parse(self, body):
        if not (kind := self.headers.get("content-type", "")).startswith("multipart/"):
            return json.loads(body or "{}")
        form = BytesParser(policy=HTTP).parsebytes(f"content-type: {kind}\r\n\r\n".encode() + body)
        return {
            part.get_param("name", header="content-disposition"): (
                (part.get_filename(), part.get_payload(decode=True))
                if part.get_filename()
                else part.get_payload()
            )
            for part in form.iter_parts()
        }

    def _reply(self, status, body):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
