"""What is gathered from a client's request, whichever dialect it is in."""

import base64
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

from byline.core.conversation import (
    Content,
    Document,
    Image,
    Message,
    ModelError,
    Native,
    Opaque,
    OutputFormat,
    Part,
    Request,
    Text,
    Tool,
    ToolChoice,
    ToolResult,
)
from byline.core.conversation.prefixes import History, Resumable, fold_settled
from byline.llm.compat.fields import Fields, unread, wrong
from byline.llm.providers.wire import Json

UNKNOWN = ""  # The issuer of whatever a client sends, until the store says who it was.
PDF = "application/pdf"
CHOICE_MODES: dict[str, Literal["auto", "none", "required"]] = {
    "auto": "auto",
    "none": "none",
    "required": "required",
    "any": "required",
    "tool": "required",
}
_DATA_URL = re.compile(r"data:([^;,]*)(?:;[^;,]*)*?;base64,", re.IGNORECASE)
_MOST_NAMED = 12


class ClientRequest(Struct, frozen=True):
    """A client's request, both as it came and decoded."""

    body: Json
    model: str
    request: Request
    spans: dict[int, range]  # From a turn's place in `request` to its items' places in `body`.
    changes: list[str]  # What `request` lacks, and so what a translation loses.
    untranslatable: list[str]  # What it lacks and cannot do without.


class RequestBuilder(Struct):
    """Gathers a `ClientRequest` while a dialect's decoder walks the body."""

    top: Fields
    system: list[str] = []
    messages: list[Message] = []
    spans: dict[int, range] = {}
    tools: list[Tool] = []
    hosted_tools: list[str] = []
    changes: list[str] = []
    untranslatable: list[str] = []
    unread: dict[str, None] = {}  # In the history, in order.
    items_read: int = 0
    _history: History | None = None

    def read_history(
        self, key: str, add: Callable[[list[Fields], int, "RequestBuilder"], None]
    ) -> None:
        """`add` is given a stretch of the list `key`, and the place at which that starts."""

        def read(builder: RequestBuilder, items: Sequence[Json]) -> None:
            start = builder.items_read
            stretch = [Fields(item, f"{key}[{n}]") for n, item in enumerate(items, start)]
            add(stretch, start, builder)
            builder.unread |= dict.fromkeys(unread(stretch))
            builder.items_read += len(items)

        def extend(before: RequestBuilder, items: Sequence[Json]) -> RequestBuilder:
            after = RequestBuilder(before.top)
            after._take(before)
            read(after, items)
            return after

        if not isinstance(items := self.top.listed(key), Resumable):
            read(self, items)
            return
        older, done = fold_settled("decoding", items, RequestBuilder(Fields({})), extend)
        self._take(older)
        read(self, items[done:])
        may_grow = len(older.messages) - 1 in older.spans  # The next item may join that turn.
        self._history = History.of(self.messages, items.checkpoints, len(older.messages) - may_grow)

    def _take(self, other: "RequestBuilder") -> None:
        self.system += other.system
        self.messages += other.messages
        self.spans |= other.spans
        self.tools += other.tools
        self.hosted_tools += other.hosted_tools
        self.changes += other.changes
        self.untranslatable += other.untranslatable
        self.unread |= other.unread
        self.items_read += other.items_read

    def instruct(self, parts: Iterable[Part]) -> None:
        texts = [part.text for part in parts if isinstance(part, Text) and part.text]
        if not self.messages:
            self.system += texts
        elif texts:  # It stays in its place, or the prefix that the provider cached would change.
            self.changes.append("sent a system message in mid-conversation as the user's")
            self.user([Text("<system>\n{}\n</system>".format("\n\n".join(texts)))])

    def user(self, parts: Iterable[Part]) -> None:
        self.messages.append(Message("user", tuple(parts)))

    def turn(self, parts: Iterable[Part], span: range) -> None:
        before = self.spans.get(len(self.messages) - 1)
        if before and before.stop == span.start:  # Some clients send text and calls apart.
            parts, span = (*self.messages.pop().parts, *parts), range(before.start, span.stop)
        self.spans[len(self.messages)] = span
        self.messages.append(Message("assistant", tuple(parts)))

    def cannot(self, fields: Fields, what: str) -> list[Content]:
        self.untranslatable.append(f"{what} ({fields.path})" if fields.path else what)
        return []

    def opaque(self, fields: Fields) -> Opaque:
        fields.skip()
        return Opaque(str(fields.raw.get("type")), Native(UNKNOWN, fields.raw))

    def file(self, fields: Fields, url: str, media_type: str = "", name: str = "") -> list[Content]:
        """An image, a PDF or a text, from a link or a data URL."""
        if not url:
            return self.cannot(fields, "a file that is stored with a provider")
        if not (inline := _DATA_URL.match(url)):
            is_pdf = media_type == PDF
            return [Document(PDF, "", url) if is_pdf else Image("", "", url)]
        media_type, data = inline[1].lower(), url[inline.end() :]
        if media_type.startswith("image/"):
            return [Image(media_type, data)]
        if media_type == PDF:
            return [Document(PDF, data, name=name or "document.pdf")]
        if media_type.startswith("text/"):
            try:
                return [Text(base64.b64decode(data).decode(errors="replace"))]
            except ValueError:
                raise wrong(fields.path, "holds a file that is not base64") from None
        return self.cannot(fields, f"a file of type {media_type[:60]}")

    def sampling(self, *numbers: str, stop: str | None = None) -> dict[str, Any]:
        found: dict[str, Any] = {name: self.top.number(name) for name in numbers}
        found["stop"] = (self.top.strings(stop) or None) if stop else None
        return {name: value for name, value in found.items() if value is not None}

    def output_format(self, shape: Fields, fields: Fields) -> OutputFormat | None:
        """OpenAI's, whose two dialects differ only in where they put the schema."""
        kind = shape.text("type")
        if kind == "json_schema":
            return OutputFormat(
                fields.whole("schema"), fields.text("name") or "answer", fields.flag("strict")
            )
        if kind not in ("", "text", "json_object"):
            self.cannot(shape, f"the format {kind[:60]}")
        return OutputFormat() if kind == "json_object" else None

    def done(self, choice: ToolChoice, **options: Any) -> ClientRequest:
        model, stream = self.top.name("model"), self.top.flag("stream")
        offered = [tool.name for tool in self.tools]
        if choice.mode == "required" and not (choice.name in offered if choice.name else offered):
            self.untranslatable.append(
                "a tool_choice that forces a tool which it cannot be offered"
            )
        if self.hosted_tools:
            self.changes.append(f"left out the provider's own tools: {_listed(self.hosted_tools)}")
        # Whether cache markers are translated depends on the lane.
        names = dict.fromkeys([*unread([self.top]), *self.unread])
        if lost := [it for it in names if not it.endswith("cache_control")]:
            self.changes.append(f"left out fields that are not translated: {_listed(lost)}")
        request = Request(
            self._history or tuple(self.messages),
            "\n\n".join(self.system),
            tuple(self.tools),
            stream=stream,
            tool_choice=choice,
            **{"thinks": False, **options},
        )
        changes = list(dict.fromkeys(self.changes))
        return ClientRequest(self.top.raw, model, request, self.spans, changes, self.untranslatable)


def result(call_id: str, content: Iterable[Part], is_error: bool = False) -> ToolResult:
    parts = list(content)
    if len(parts) == 1 and isinstance(parts[0], Text):
        return ToolResult(call_id, parts[0].text, is_error)
    return ToolResult(
        call_id,
        "\n".join(part.text for part in parts if isinstance(part, Text)),
        is_error,
        tuple(part for part in parts if isinstance(part, Image)),
        tuple(part for part in parts if isinstance(part, Document)),
    )


def function(fields: Fields, schema: str = "parameters") -> Tool:
    parameters = fields.whole(schema) or {"type": "object", "properties": {}}
    return Tool(fields.name("name"), fields.text("description"), parameters, fields.flag("strict"))


def choice_mode(top: Fields) -> Literal["auto", "none", "required"]:
    if not top.text("tool_choice"):
        return "auto"
    mode = top.one_of("tool_choice", "auto", "none", "required", "any")  # The last is Mistral's.
    return CHOICE_MODES[mode]


def file_url(data: str) -> str:
    """OpenAI's `file_data` is a URL, or else the bare base64 of a PDF."""
    return data if not data or ":" in data[:8] else f"data:{PDF};base64,{data}"


def needs_state(
    path: str, advice: str = "Send the whole conversation, with store set to false."
) -> ModelError:
    message = f"Byline does not support {path}, which needs state on the provider's side. {advice}"
    return ModelError("unsupported", message.strip(), detail={"param": path})


def _listed(names: list[str]) -> str:
    """Short, since the names are the client's and a receipt is for ever."""
    names = list(dict.fromkeys(name[:60] for name in names))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
