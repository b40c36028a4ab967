"""The bytes and the time that a search of 50,000 messages takes, on Dovecot.

.venv/bin/python -m benchmarks.mail [COUNT]
"""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

from byline.agent.mail import accounts
from byline.agent.mail.connection import connected
from byline.agent.mail.mailbox import Mailbox
from byline.agent.mail.search import Query, search
from byline.core.config import Home
from byline.core.config.mail import MailAccount
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from tests.mail_servers import PASSWORD, MailServers, counting

TEXT = b"The quarterly figures are in, and we should talk them over soon.\r\n" * 55
QUERIES = {
    "everything, with no index yet": Query(),
    "everything": Query(),
    "one sender in 500": Query(sender="person7@"),
    "a word in every message": Query(words="quarterly"),
    "a word in one message": Query(words="item-123-"),
}


def written(number: int) -> bytes:
    head = b"From: person%d@example.org\r\nSubject: About item-%d-\r\n" % (number % 500, number)
    return head + b"\r\n" + TEXT


async def main(count: int, folder: Path) -> None:
    home = Home(folder, Path(os.environ.get("BYLINE_TEST_CACHE", ".tools/test-cache")).resolve())
    with (
        MailServers(home.cache, folder) as servers,
        counting(servers.imap.tls_port) as (port, sizes),
        Database(home.database) as database,
        AsyncStore(database) as store,
    ):
        settings = MailAccount(**servers.settings(imap=f"imaps://127.0.0.1:{port}", timeout=300))
        servers.imap.fill(settings.address, map(written, range(count)))
        print(f"{count:,} messages, {sum(len(written(n)) for n in range(count)) / 1e6:.0f} MB")
        await accounts.add(home, "big", settings, PASSWORD)
        for name, query in QUERIES.items():
            sizes.clear()
            began = time.perf_counter()
            async with connected(accounts.account_named(home, store, "big"), "imap") as imap:
                page = await imap.run(search, Mailbox(imap.client, "big"), "inbox", query, None)
            seconds = time.perf_counter() - began
            print(f"{name}: {len(page.found)} shown, {sum(sizes) / 1e3:.0f} kB, {seconds:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 50_000, Path(scratch)))
