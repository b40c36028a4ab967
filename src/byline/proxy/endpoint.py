"""A lane made ready to call: its address, its key, and the id under which it issues reasoning."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from byline.core.catalog import Model
from byline.core.config import Home
from byline.core.config.keys import obstacle
from byline.core.errors import BylineError
from byline.llm.local.model_cache import weights_of
from byline.llm.local.runtime import RunningModel
from byline.llm.providers import Target
from byline.llm.routing import Choice
from byline.proxy.credentials import read_headers, read_key
from byline.proxy.login import Logins


class Endpoint(Struct, frozen=True):
    """The address, key and model for one attempt."""

    url: str
    key: str | None
    target: Target
    embedded: RunningModel | None = None
    may_stream: bool = True
    account: str | None = None  # That of a ChatGPT login.
    lane_headers: Mapping[str, str] = {}
    header_secrets: tuple[str, ...] = ()

    def __repr__(self) -> str:
        """Without its secrets."""
        return f"Endpoint({self.url!r}, {self.target!r})"

    @property
    def headers(self) -> dict[str, str]:
        name, headers = self.target.kind.key_header, dict(self.lane_headers)
        if self.key is not None:
            headers[name] = f"Bearer {self.key}" if name == "authorization" else self.key
        if self.account:
            headers["chatgpt-account-id"] = self.account
        return headers

    @property
    def secrets(self) -> tuple[str | None, ...]:
        return self.key, *self.header_secrets

    def for_model(self, model: Model) -> "Endpoint":
        """With other facts about its model."""
        if not self.may_stream and (most := self.target.kind.most_unstreamed):
            most = min(model.default_output or model.max_output or most, most)
            model = replace(model, max_output=most, default_output=None)
        if model is self.target.model:
            return self
        return replace(self, target=replace(self.target, model=model))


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
    issuer = _issuer(choice.lane_name, choice.upstream, lane.host.dialect, lane.url, account or key)
    headers, secrets = read_headers(choice.lane_name, lane)
    target = Target(choice.upstream, issuer, lane.host, choice.model)
    endpoint = Endpoint(lane.url, key, target, None, lane.stream, account, headers, secrets)
    return endpoint if lane.stream else endpoint.for_model(choice.model)


def embedded(choice: Choice, served: RunningModel) -> Endpoint:
    # Its port and key are new each time, but it is the same model.
    weights = weights_of(choice)
    issuer = _issuer(choice.lane_name, choice.upstream, weights.path, weights.repo, weights.file)
    target = Target(choice.upstream, issuer, choice.lane.host, served.model)
    return Endpoint(f"{served.listening.url}/v1", served.listening.key, target, served)


@lru_cache(maxsize=256)
def _issuer(lane: str, upstream: str, *account: str | None) -> str:
    """Names who can read a piece of reasoning. Stored with it, so the recipe must not change."""
    digest = hashlib.sha256(msgspec.json.encode([upstream, *account])).hexdigest()
    return f"{lane}:{digest[:16]}"
