"""Keeping a copy of the guards in guards.json, so that an older or a new store gets them back.

The file is written inside the store's write transaction, so its writers take turns. If the commit
then fails, one of the two has a guard that the other lacks, and both end up with it.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from byline.core.errors import describe
from byline.core.system.files import decode_text, write_private
from byline.store.db import guard_rows
from byline.store.db.backend import StoreError, explain_os_error
from byline.store.db.driver import Driver
from byline.store.db.guards import FORMAT, NO_GUARDS, Guards, updated
from byline.store.db.locks import lock

log = logging.getLogger(__name__)


def load_guards(path: Path) -> Guards | None:
    try:
        # Not msgspec's parser, which refuses the escapes of a file name that is not UTF-8.
        written = json.loads(decode_text(path.read_bytes()))
        found = written.get("format") if isinstance(written, dict) else None
        if isinstance(found, int) and found > FORMAT:
            raise StoreError(f"{path} was written by a newer Byline. Upgrade Byline to read it.")
        return msgspec.convert(written, Guards)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StoreError(f"Cannot read {describe(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise StoreError(
            f"{path} is damaged ({error}). It is the copy of your privacy marks, revocations and "
            "kill switches. To go on with those that the store has, delete it."
        ) from None


def save_guards(path: Path, guards: Guards) -> None:
    try:
        write_private(path, json.dumps(msgspec.to_builtins(guards)).encode())
    except OSError as error:
        raise explain_os_error(error) from None


def reconcile(driver: Driver) -> None:
    """When the store is opened. It writes only if the store and the file differ."""
    if (path := driver.kind.guards_file) is None:
        return
    saved = load_guards(path)
    with driver.snapshot():
        stored = guard_rows.read_guards(driver)
        lost = guard_rows.find_lost(driver, saved or NO_GUARDS, stored)
    if lost != NO_GUARDS:
        with driver.transaction(), changing_guards(driver):
            pass
    elif saved is None or updated(saved, stored) != saved:
        # Only the copy is behind, and a full disk must not keep the user from reading the store.
        with suppress(StoreError), driver.transaction(), changing_guards(driver):
            pass


@contextmanager
def changing_guards(driver: Driver) -> Iterator[None]:
    """Within a transaction, around whatever adds or lifts a guard."""
    lock(driver, "guards")  # A proxy can throw a kill switch too.
    if (path := driver.kind.guards_file) is None:
        yield
        return
    saved = load_guards(path)
    if saved is not None:  # A server's store may have gone back since it was opened.
        _put_back_lost(driver, saved)
    grants = guard_rows.read_grants(driver)
    yield
    left = set(guard_rows.read_grants(driver))
    revoked = tuple(grant for grant in grants if grant not in left)
    stored = replace(guard_rows.read_guards(driver), revoked_grants=revoked)
    if (guards := updated(saved or NO_GUARDS, stored)) != saved:
        save_guards(path, guards)


def _put_back_lost(driver: Driver, saved: Guards) -> None:
    lost = guard_rows.find_lost(driver, saved, guard_rows.read_guards(driver))
    if lost == NO_GUARDS:
        return
    guard_rows.put_back(driver, lost)
    counts = {
        "privacy marks": len(lost.marks),
        "kill switches": len(lost.switches),
        "revoked tokens": len(lost.revoked_tokens),
        "revoked approvals": len(lost.revoked_grants),
        "withdrawals of consent": len(lost.withdrawn_consents),
        "private conversations": len(lost.private_sessions),
    }
    listed = ", ".join(f"{name} ({count:,})" for name, count in counts.items() if count)
    log.warning("The store is new, or an older copy. These were put back in it: %s.", listed)
