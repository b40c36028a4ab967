"""Reasoning kept for outside clients, and who issued the pieces that they hold themselves.

The first is in the table `custody`, and the second in `seals`.
"""

from collections import defaultdict
from collections.abc import Collection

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
    driver: Driver, token: str, days: float, turns: dict[int, Clues], digests: Collection[str]
) -> RecalledReasoning:
    issuers = defaultdict(set)
    if digests:
        query = "SELECT digest, issuer FROM seals WHERE digest IN"
        for digest, issuer in driver.run_in(query, set(digests)):
            issuers[digest].add(issuer)
    return RecalledReasoning(
        _kept(driver, token, oldest_kept(days), turns) if turns else {}, issuers
    )


def _kept(
    driver: Driver, token: str, oldest: str, turns: dict[int, Clues]
) -> dict[int, list[StoredReasoning]]:
    # A turn with a handle has no other reply, even if its own has expired.
    by_handle = {place: it.handle for place, it in turns.items() if it.handle}
    by_place = {place: it.place for place, it in turns.items() if not it.handle}
    kept = _found(driver, token, oldest, "handle", by_handle)
    kept |= _found(driver, token, oldest, "place", by_place)
    by_gist = {it: gist for it in by_place if it not in kept and (gist := turns[it].gist)}
    return kept | _found(driver, token, oldest, "gist", by_gist)


def _found(
    driver: Driver, token: str, oldest: str, clue: str, wanted: dict[int, str]
) -> dict[int, list[StoredReasoning]]:
    """The replies that each turn's clue leads to. Only a place may lead to several."""
    # The || keeps the planner off the index on time, which would read every row.
    query = f"""SELECT time, {clue}, kept FROM custody
        WHERE token = ? AND time || '' >= ? AND {clue} IN"""
    found = defaultdict(list)
    for _, value, written in sorted(
        driver.run_in(query, set(wanted.values()), token, oldest), reverse=True
    ):
        found[value].append(written)
    return {
        place: list(map(_decoder.decode, found[value]))
        for place, value in wanted.items()
        if value in found and (len(found[value]) == 1 or clue == "place")
    }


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
