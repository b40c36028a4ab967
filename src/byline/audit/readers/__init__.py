"""One reader for each format, and the choice among them."""

from collections.abc import Callable, Iterator
from itertools import chain

from byline.audit.databases import Tables
from byline.audit.log import Log
from byline.audit.notes import Skip
from byline.audit.readers import (
    agents,
    byline_store,
    claude_code,
    codex,
    copilot,
    gemini_cli,
    generic,
    generic_tables,
    opencode,
    pi,
    qwen_code,
    traffic,
)
from byline.audit.readers.agents.tables import read_session_messages
from byline.audit.readers.guesses import Guesses
from byline.audit.response import Response

GENERIC = "generic"
Reader = Callable[[Log], Iterator[Response]]
Reading = tuple[str, Iterator[Response]]

_OF_LOGS = (
    ("exchanges", traffic.is_exchange, traffic.read_exchanges),
    ("har", traffic.is_har, traffic.read_har),
    ("qwen-code", qwen_code.recognises, qwen_code.read),
    ("qwen-code", qwen_code.is_document, qwen_code.read_document),
    ("copilot", copilot.recognises, copilot.read),
    ("claude-code", claude_code.recognises, claude_code.read),
    ("codex", codex.recognises, codex.read),
    ("pi", pi.recognises, pi.read),
    ("opencode", opencode.recognises, opencode.read_export),
    ("gemini-cli", gemini_cli.recognises, gemini_cli.read),
)


def read_log(log: Log, guesses: Guesses) -> Reading:
    """Another agent's log can begin just as a known one's does, so each that fits is tried."""
    if log.is_events:
        return "replies", traffic.read_replies(log)
    tried: list[Reader] = []
    best: tuple[str, list[Skip]] | None = None  # Of the readers that found no response.
    while True:
        name, read = _choose(log, tried)
        responses = read(log) if read else generic.read(log, guesses, is_last_resort=bool(best))
        if name == "replies":
            return name, responses
        if first := next(responses, None):
            log.settle()
            return name, chain([first], responses)
        noted = log.notes.take_back(log.name)
        if best is None or (read and _losses(noted) < _losses(best[1])):
            best = name, noted
        if read is None or not log.rewind():
            log.notes.put_back(best[1])
            return best[0], iter(())
        tried.append(read)


def _choose(log: Log, tried: list[Reader]) -> tuple[str, Reader | None]:
    for number, record in enumerate(log.sample()):
        for name, fits, read in agents.OF_LOGS:
            if read not in tried and fits(log.name, record):
                return name, read
        for name, recognises, read in _OF_LOGS:
            if read not in tried and recognises(record):
                return name, read
        if number == 0 and not tried and traffic.is_bare_reply(record):
            return "replies", traffic.read_replies
    return GENERIC, None


def _losses(skips: list[Skip]) -> int:
    return sum(skip.count for skip in skips if skip.is_loss)


def read_tables(tables: Tables, guesses: Guesses) -> Reading:
    if tables.has("ledger", "receipt", "entry", "hash"):
        return "byline", byline_store.read(tables)
    if tables.has("part", "message_id", "data") and tables.has("message", "session_id", "data"):
        return "opencode", chain(opencode.read_tables(tables), read_session_messages(tables))
    return agents.read_tables(tables) or (GENERIC, generic_tables.read(tables, guesses))
