"""Goose: its database, an export, or the JSON Lines that came before the database."""

from collections.abc import Iterator

from byline.audit.databases import Tables
from byline.audit.log import Log
from byline.audit.notes import SPLIT_CALLS, Notes
from byline.audit.readers.agents.messages import take
from byline.audit.readers.agents.tables import blocks_of, sessions_of
from byline.audit.readers.agents.transcript import Transcript, at, stem
from byline.audit.response import Response
from byline.llm.providers.wire import Json, objects, text


def recognises(name: str, record: Json) -> bool:
    return "working_dir" in record and ("message_count" in record or "conversation" in record)


def read(log: Log) -> Iterator[Response]:
    session = _Session(log.notes, log.name, {}, None)
    for line, record in log.objects():
        if "working_dir" in record:
            yield from session.transcript
            about = record | {"id": record.get("id") or stem(log.name)}
            session = _Session(log.notes, log.name, about, record.get("model_config"))
        for message in objects(record.get("conversation")) or [record]:
            session.take(log.line_of(message.get("id"), line), message)
    yield from session.transcript


def read_tables(tables: Tables) -> Iterator[Response]:
    for about, rows in sessions_of(tables, "sessions", "messages"):
        session = _Session(tables.notes, tables.name, about, about.get("model_config_json"))
        for number, row in rows:
            message = {
                "role": row["role"],
                "id": row.get("message_id"),
                "content": blocks_of(tables, number, row["content_json"]),
                "metadata": row.get("metadata_json"),
                "created": row.get("created_timestamp"),
            }
            session.take(number, message)
        yield from session.transcript


class _Session:
    def __init__(self, notes: Notes, file: str, about: Json, config: object) -> None:
        latest = at(config, "model_name") or at(config, "model")
        self.transcript = Transcript(about.get("id"), about.get("parent_session_id"), latest)
        self.transcript.subagent = about.get("session_type") == "sub_agent"
        self._notes, self._file = notes, file
        self._follows_result = False

    def take(self, line: int, message: Json) -> None:
        blocks = objects(message.get("content"))
        said = [block for block in blocks if block.get("type") != "systemNotification"]
        kinds = {text(block.get("type")) for block in said}
        # Goose writes calls that were made together as a message each, with the results between.
        if self._follows_result and "toolRequest" in kinds and "text" not in kinds:
            self._notes.doubt(self._file, SPLIT_CALLS, line)
        self._follows_result = "toolResponse" in kinds
        model = at(message, "metadata.inference.requestedModel")
        shown = message | {"content": said} if blocks else message
        take(self.transcript, line, shown, model, message.get("created"))
