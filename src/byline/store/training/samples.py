"""The token ids and log-probabilities that a trainer's server returned."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from byline.core.conversation import Stop
from byline.llm.providers.wire import dumps
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_content

# The agent's session may have been deleted during the call.
_KEEP = """
INSERT INTO samples (receipt, body) SELECT ?, ?
WHERE ? OR EXISTS (SELECT 1 FROM sessions WHERE id = ?)
"""


class Sample(Struct, frozen=True):
    """The token ids that a trainer's server returned for a call. Its JSON is a storage format."""

    policy_version: str
    sampling: dict[str, Any]
    prompt_ids: list[int]
    completion_ids: list[int]
    logprobs: list[float | None]  # One for each of `completion_ids`; None if the server gave none.
    stop: Stop
    spelt: str  # The text of the completion's tokens, before the server or Byline parsed it.


class StoredSample(Struct, frozen=True):
    """A `Sample` with its long lists left as JSON, since an export only passes them on."""

    policy_version: str
    sampling: Raw
    prompt_ids: Raw
    completion_ids: Raw
    logprobs: Raw
    stop: Stop
    spelt: str


_decoder = msgspec.json.Decoder(StoredSample)


def keep_sample(driver: Driver, receipt: str, own_session: str | None, sample: Sample) -> None:
    lock(driver, of_content(own_session or ""), shared=True)
    driver.run(_KEEP, receipt, dumps(sample), own_session is None, own_session)


def find_sample(driver: Driver, receipt: str) -> StoredSample | None:
    rows = driver.run("SELECT body FROM samples WHERE receipt = ?", receipt)
    return _decoder.decode(rows[0][0]) if rows else None
