"""A lane made ready to call: its address, its key, and the id under which it issues reasoning."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from byline.core.config import Home
from byline.core.config.keys import obstacle
from byline.core.errors import BylineError
from byline.llm.local.model_cache import weights_of
from byline.llm.local.runtime import RunningModel
from byline.llm.providers import Target
from byline.llm.routing import Choice
from byline.proxy.credentials import read_key
from byline.proxy.login import Logins


@dataclass(frozen=True)
class Endpoint:
    """The address, key and model for one attempt."""

    url: str
    key: str | None = field(repr=False)
    target: Target
    embedded: RunningModel | None = field(default=None, repr=False)
    may_stream: bool = True
    account: str | None = None  # That of a ChatGPT login.

    @property
    def headers(self) -> dict[str, str]:
        name = self.target.kind.key_header
        if self.key is None:
            return {}
        account = {"chatgpt-account-id": self.account} if self.account else {}
        return {name: f"Bearer {self.key}" if name == "authorization" else self.key} | account


async def remote(choice: Choice, home: Home, logins: Logins, rejected: str | None) -> Endpoint:
    lane, account = choice.lane, None
    key = None if lane.login else read_key(home, choice.lane_name, lane)
    if key is None and (problem := obstacle(home, choice.lane_name, lane)):
        raise BylineError(problem)
    if lane.login:
        login = await logins.get(
            Path(lane.login), lane.token_url or lane.host.token_url or "", rejected
        )
        key, account = login.access, login.account
    # A login's token changes with each refresh, but its account stays.
    issuer = _issuer(choice, lane.host.dialect, lane.url, account or key)
    target = Target(choice.upstream, issuer, lane.host, choice.model)
    return Endpoint(lane.url, key, target, may_stream=lane.stream, account=account)


def embedded(choice: Choice, served: RunningModel) -> Endpoint:
    # Its port and key are new each time, but it is the same model.
    weights = weights_of(choice)
    issuer = _issuer(choice, weights.path, weights.repo, weights.file)
    target = Target(choice.upstream, issuer, choice.lane.host, served.model)
    return Endpoint(f"{served.listening.url}/v1", served.listening.key, target, served)


def _issuer(choice: Choice, *account: str | None) -> str:
    """Names who can read a piece of reasoning. Stored with it, so the recipe must not change."""
    digest = hashlib.sha256(msgspec.json.encode([choice.upstream, *account])).hexdigest()
    return f"{choice.lane_name}:{digest[:16]}"
