"""Reasoning kept for outside clients, and who issued the pieces that they hold themselves.

The first is in the table `custody`, and the second in `seals`.
"""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from byline.core.conversation import timestamp
from byline.llm.providers.wire import dumps
from byline.llm.routing.reasoning_lookup import (
    Clues,
    KnownReasoning,
    RecalledReasoning,
    StoredReasoning,
)
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_content
from byline.store.ledger.retention import oldest_kept

_decoder = msgspec.json.Decoder(StoredReasoning)


def recall(
    driver: Driver, token: str, days: float, turns: dict[int, Clues], digests: Iterable[str]
) -> RecalledReasoning:
    kept: dict[int, list[StoredReasoning]] = {}
    for clue in ("handle", "place", "gist") if turns else ():
        # A turn with a handle has no other reply, even if its own has expired.
        wanted = {
            place: value
            for place, clues in turns.items()
            if place not in kept and (value := getattr(clues, clue))
            if clue == "handle" or not clues.handle
        }
        # The || keeps the planner off the index on time, which would read every row.
        query = f"""SELECT time, {clue}, kept FROM custody
            WHERE token = ? AND time || '' >= ? AND {clue} IN"""
        found = defaultdict(list)
        for _, value, written in sorted(
            driver.run_in(query, set(wanted.values()), token, oldest_kept(days)), reverse=True
        ):
            found[value].append(written)
        for place, value in wanted.items():
            if len(found[value]) == 1 or (found[value] and clue == "place"):
                kept[place] = list(map(_decoder.decode, found[value]))
    issuers = defaultdict(set)
    for digest, issuer in driver.run_in(
        "SELECT digest, issuer FROM seals WHERE digest IN", set(digests)
    ):
        issuers[digest].add(issuer)
    return RecalledReasoning(kept, issuers)


def keep(driver: Driver, token: str, clues: Clues, kept: StoredReasoning) -> None:
    lock(driver, of_content(token), shared=True)
    driver.run(
        "INSERT INTO custody (handle, token, place, gist, time, kept) SELECT ?, hash, ?, ?, ?, ? "
        "FROM tokens WHERE hash = ? AND revoked IS NULL",  # It may have been, during the call.
        kept.handle,
        clues.place,
        clues.gist,
        timestamp(),
        dumps(kept),
        token,
    )


def seal(driver: Driver, issuer: str, digests: list[str]) -> None:
    """Notes that the issuer issued these. A digest reveals nothing, so it does not expire."""
    for digest in digests:
        driver.run(
            "INSERT INTO seals (digest, issuer) VALUES (?, ?) ON CONFLICT DO NOTHING",
            digest,
            issuer,
        )


def forget(driver: Driver, issuer: str, known: KnownReasoning) -> None:
    """The issuer has rejected this reasoning, and would again on each later call."""
    driver.run_in("DELETE FROM seals WHERE issuer = ? AND digest IN", known.issued_digests, issuer)
    handles = {kept.handle for kept in known.kept.values() if kept.issuer == issuer}
    driver.run_in("DELETE FROM custody WHERE handle IN", handles)
