"""Outside clients' tokens. Only a token's hash is stored."""

import hashlib
import secrets

import msgspec
from msgspec import Struct
from sqlalchemy import delete, insert, select, update

from byline.core.config.keys import TOKEN_PREFIX
from byline.core.conversation import timestamp
from byline.core.errors import UsageError, did_you_mean
from byline.core.text import NAME_RULE, is_valid_name
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_content
from byline.store.db.tables import custody, tokens

_LIVE = tokens.c.revoked.is_(None)


class Token(Struct, frozen=True):
    """An outside client's token, without its secret."""

    hash: str
    name: str
    first_party: bool  # It may use first-party lanes only.
    created: str
    revoked: str | None
    agent: bool  # It may make the agent's own calls.


def create_token(database: Database, name: str, first_party: bool, agent: bool = False) -> str:
    if first_party and agent:
        raise UsageError("The agent's token cannot be first-party. Its private sessions are.")
    name, secret = name.lower(), TOKEN_PREFIX + secrets.token_hex(24)
    if not is_valid_name(name):
        raise UsageError(f"A token's name is {NAME_RULE}.")
    with database.write() as connection:
        if connection.scalar(select(tokens.c.name).where(_LIVE, tokens.c.name == name)):
            raise UsageError(
                f"There is a token {name} already. Choose another name, or first revoke it."
            )
        row = {"hash": _hash(secret), "name": name, "first_party": first_party, "agent": agent}
        connection.execute(insert(tokens).values(created=timestamp(), **row))
    return secret


def find_token(driver: Driver, secret: str) -> Token | None:
    query = (
        "SELECT name, first_party, created, agent FROM tokens WHERE hash = ? AND revoked IS NULL"
    )
    for name, first_party, created, agent in driver.run(query, digest := _hash(secret)):
        return Token(digest, name, bool(first_party), created, None, bool(agent))
    driver.kind.check()  # If the store has been replaced, the token is not to blame.
    return None


def list_tokens(database: Database) -> list[Token]:
    with database.read() as connection:
        rows = connection.execute(select(tokens).order_by(tokens.c.created))
        return [msgspec.convert(row, Token, from_attributes=True) for row in rows]


def live_tokens(database: Database) -> dict[str, Token]:
    return {token.name: token for token in list_tokens(database) if not token.revoked}


def revoke_token(database: Database, name: str) -> None:
    """Also deletes the reasoning that was stored for the token, which no other may use."""
    with database.write_guards() as connection:
        live = {row.name: row.hash for row in connection.execute(select(tokens).where(_LIVE))}
        if not (found := live.get(name.lower())):
            # The name is not repeated, since it may be the token itself.
            advice = did_you_mean(name, live) or " See `byline tokens list`."
            raise UsageError(f"No token in use has that name.{advice}")
        lock(connection, of_content(found))
        connection.execute(update(tokens).where(tokens.c.hash == found).values(revoked=timestamp()))
        connection.execute(delete(custody).where(custody.c.token == found))


def _hash(secret: str) -> str:
    # A token is 192 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
