"""Outside clients' calls, recorded under consent. Each holds only what is new in its history."""

from collections import Counter
from collections.abc import Collection, Iterator

import msgspec
from msgspec import Struct

from byline.core.conversation import Message, Stop, Tool
from byline.llm.providers.wire import dumps
from byline.llm.routing.reasoning import digest
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_prompt
from byline.store.ledger.retention import drop_unused_prompts

_PASSAGE = 4  # Stored pieces, which come to fifteen words.


class HistoryMessage(Struct, frozen=True, omit_defaults=True):
    """A message of a client's history. This and the next three are storage formats."""

    message: Message
    receipt: str | None = None  # For an assistant's: the recorded turn that said the same.
    echoes: tuple[str, ...] = ()  # The barred turns whose words it repeats.
    follows: tuple[str, ...] = ()  # The sessions that it may be a summary of.


class ClientIdentity(Struct, frozen=True, omit_defaults=True):
    """A client's token name and session, as receipts have them."""

    token: str
    session: str | None = None


class Prompt(Struct, frozen=True):
    """A client's system prompt and tools, stored once for all the turns that share them."""

    system: str
    tools: tuple[Tool, ...]


class TurnBody(Struct, frozen=True, omit_defaults=True):
    """The new messages of a recorded turn, and its reply."""

    asker: ClientIdentity
    heard: tuple[HistoryMessage, ...]
    reply: Message
    stop: Stop
    system_echoes: tuple[str, ...] = ()
    reply_echoes: tuple[str, ...] = ()


class ClientTurn(Struct, frozen=True):
    """One recorded call of an outside client. `parent` and `heir` are the turns either side."""

    receipt: str
    time: str
    subjects: tuple[str, ...]
    parent: str | None
    heir: str | None
    prompt: str
    body: TurnBody


_body, _subjects = msgspec.json.Decoder(TurnBody), msgspec.json.Decoder(tuple[str, ...])


def keep_prompt(driver: Driver, prompt: Prompt) -> str:
    statement = "INSERT INTO prompts (digest, body) VALUES (?, ?) ON CONFLICT DO NOTHING"
    lock(driver, of_prompt(key := digest(prompt)), shared=True)
    driver.run(statement, key, dumps(prompt))
    return key


def keep_turn(driver: Driver, turn: ClientTurn, gist: str, place: str) -> None:
    driver.run(
        "INSERT INTO turns (receipt, time, subjects, gist, place, parent, prompt, body) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(turn.receipt, turn.time, dumps(turn.subjects), gist, place),
        *(turn.parent, turn.prompt, dumps(turn.body)),
    )


def name_heir(driver: Driver, turn: ClientTurn) -> None:
    statement = "UPDATE turns SET heir = ? WHERE receipt = ? AND prompt = ?"
    driver.run(statement, turn.receipt, turn.parent, turn.prompt)


def keep_echoes(driver: Driver, receipt: str, digests: Collection[str]) -> None:
    statement = "INSERT INTO echoes (digest, receipt) VALUES (?, ?) ON CONFLICT DO NOTHING"
    driver.run_each(statement, ((it, receipt) for it in digests))


def echoed(driver: Driver, digests: Collection[str]) -> tuple[str, ...]:
    """The turns that `digests` repeat, whole or in a passage. A stock phrase is not enough."""
    rows = driver.run_in("SELECT receipt FROM echoes WHERE digest IN", digests)
    stored = "SELECT count(*) FROM echoes WHERE receipt = ?"
    return tuple(
        receipt
        for receipt, count in sorted(Counter(it for (it,) in rows).items())
        if count >= _PASSAGE or count == driver.run(stored, receipt)[0][0]
    )


def latest_saying(driver: Driver, gist: str) -> str | None:
    query = "SELECT receipt FROM turns WHERE gist = ? ORDER BY time DESC LIMIT 1"
    return next((receipt for (receipt,) in driver.run(query, gist)), None)


def turn_at(driver: Driver, place: str, sent: Message) -> str | None:
    """Attempts at one task often open alike, and then only their thinking tells them apart."""
    query = "SELECT receipt, heir, body FROM turns WHERE place = ? ORDER BY time DESC LIMIT 256"
    rows = driver.run(query, place)
    if len(rows) > 1:
        thought = [it.text for it in sent.reasoning]
        rows.sort(
            key=lambda row: (
                [it.text for it in _body.decode(row[2]).reply.reasoning] != thought,
                row[1] is not None,
            )
        )
    return next((receipt for receipt, *_ in rows), None)


def find_turn(driver: Driver, receipt: str) -> ClientTurn | None:
    query = "SELECT time, subjects, parent, heir, prompt, body FROM turns WHERE receipt = ?"
    for time, subjects, parent, heir, prompt, body in driver.run(query, receipt):
        return ClientTurn(
            receipt, time, _subjects.decode(subjects), parent, heir, prompt, _body.decode(body)
        )
    return None


def find_prompt(driver: Driver, key: str) -> Prompt:
    ((body,),) = driver.run("SELECT body FROM prompts WHERE digest = ?", key)
    return msgspec.json.decode(body, type=Prompt)


def last_turns(driver: Driver) -> Iterator[str]:
    """The receipts at which conversations end. A shadow's reply is part of none."""
    query = """
    SELECT t.receipt FROM turns t JOIN ledger o ON o.receipt = t.receipt AND o.entry = 'opened'
    WHERE t.heir IS NULL AND o.copies IS NULL ORDER BY t.time"""
    return (receipt for (receipt,) in driver.stream(query))


def recorded_subjects(driver: Driver) -> list[tuple[str, ...]]:
    return [_subjects.decode(it) for (it,) in driver.run("SELECT DISTINCT subjects FROM turns")]


def erase_turns(driver: Driver, among: Collection[tuple[str, ...]]) -> int:
    """Within a transaction. Digests of barred text stay, since they can only hold more back."""
    query = "SELECT receipt FROM turns WHERE subjects IN"
    receipts = [receipt for (receipt,) in driver.run_in(query, [*map(dumps, among)])]
    for table in ("samples", "turns"):
        driver.run_in(f"DELETE FROM {table} WHERE receipt IN", receipts)
    drop_unused_prompts(driver)
    return len(receipts)
