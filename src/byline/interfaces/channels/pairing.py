"""Who may talk to a channel: one person, who proved it with a one-time code."""

import hashlib
import hmac
import re
import secrets
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from byline.core.conversation import timestamp
from byline.interfaces.channels.adapter import Incoming
from byline.store import Database
from byline.store.channels.state import (
    ChannelState,
    change_state,
    latest_notification_in,
    set_state,
    unpair,
)

MINUTES = 15
_TRIES = 5
_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # None that is easily taken for another.
_OFFER = re.compile(r"(?:/start\s+)?([A-Z0-9]{5})[- ]?([A-Z0-9]{5})", re.IGNORECASE | re.ASCII)


def open_pairing(database: Database, name: str) -> str:
    """Returns a code, which replaces any other. Whoever is paired stays so until it is used."""
    code = "".join(secrets.choice(_ALPHABET) for _ in range(10))
    expires = timestamp(datetime.now(UTC) + timedelta(minutes=MINUTES))
    change_state(database, name, code=_digest(code), code_expires=expires, code_tries=_TRIES)
    return f"{code[:5]}-{code[5:]}"


def is_open(state: ChannelState) -> bool:
    return bool(state.code and state.code_tries and (state.code_expires or "") > timestamp())


def is_paired_person(state: ChannelState, message: Incoming) -> bool:
    return message.is_direct and (message.sender, message.chat) == (state.person, state.chat)


def try_code(connection: Connection, state: ChannelState, message: Incoming) -> bool:
    """Pairs the sender if the message is the code. Only what looks like one uses up a try."""
    offer = _OFFER.fullmatch(message.text.strip())
    if not (offer and is_open(state) and message.is_direct) or message.is_forwarded:
        return False
    if not hmac.compare_digest(_digest(offer[1] + offer[2]), state.code or ""):
        set_state(connection, state.name, code_tries=(state.code_tries or 1) - 1)
        return False
    unpair(connection, state.name)
    who = {"person": message.sender, "person_name": message.sender_name, "chat": message.chat}
    set_state(connection, state.name, notified=latest_notification_in(connection), **who)
    return True


def _digest(code: str) -> str:
    return hashlib.sha256(code.upper().encode()).hexdigest()
