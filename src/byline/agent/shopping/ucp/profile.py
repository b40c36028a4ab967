"""The agent profile, which stores fetch from a public address to learn Byline's key.

A profile names one version, and a store refuses any that it lacks. So there is a file for each,
all in one folder. An address that is not that of the folder, or of such a file, is sent as it is.
"""

import asyncio
import re
from pathlib import Path

import msgspec

from byline.agent.accounts.link import Link
from byline.agent.shopping.ucp import protocol
from byline.agent.shopping.ucp.errors import StoreError
from byline.agent.shopping.ucp.fields import Json, part, parts
from byline.agent.shopping.ucp.http import (
    Reply,
    client_for,
    exchange,
    json_object,
    origin,
    parse_address,
)
from byline.agent.shopping.ucp.signing import signing_key
from byline.core.config import Home

_SHORTEST_CACHE_SECONDS = 60
_TIMEOUT_SECONDS = 15
_ONE_FILE = (
    "This is taken as the address of one file, which suits only stores of its version and is not "
    "checked. For the folder, end it with a /."
)


def profile_address(profile_url: str, version: str) -> str:
    url = parse_address(profile_url)
    if found := re.fullmatch(r"(.*/)(\d{4}-\d\d-\d\d\.json)?", url.raw_path.decode()):
        return f"{origin(url)}{found[1]}{version}.json"
    return profile_url


async def write_profiles(home: Home, folder: Path) -> list[Path]:
    """Writes the files to host, which hold only the public key and nothing about the user."""
    key = (await signing_key(home)).public_jwk

    def write(version: str) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / f"{version}.json"
        file.write_bytes(msgspec.json.format(msgspec.json.encode(_profile(version, key))) + b"\n")
        return file

    return [await asyncio.to_thread(write, it) for it in protocol.VERSIONS]


async def check_profiles(home: Home, link: Link, profile_url: str) -> list[str]:
    """What a store would find wrong with the hosted files, a sentence each. Empty if nothing."""
    key, url = (await signing_key(home)).public_jwk, parse_address(profile_url)
    if profile_address(profile_url, protocol.NEWEST) == profile_address(
        profile_url, protocol.FIRST
    ):
        return [_ONE_FILE]
    files: dict[str, list[str]] = {}  # By problem.
    async with client_for(link, url) as http:
        for version in protocol.VERSIONS:
            request = http.build_request("GET", profile_address(profile_url, version))
            try:
                reply = await exchange(http, request, _TIMEOUT_SECONDS)
            except StoreError as error:
                return [str(error)]
            for problem in _problems(reply, version, key):
                files.setdefault(problem, []).append(f"{version}.json")
    insecure = [] if url.scheme == "https" else ["Stores fetch a profile only over HTTPS."]
    return insecure + [f"{', '.join(names)}: {problem}." for problem, names in files.items()]


def _problems(reply: Reply, version: str, key: dict[str, str]) -> list[str]:
    if 300 <= reply.status < 400:
        return ["the address redirects, and stores do not follow it"]
    if reply.status != 200:
        return [f"the host answers with status {reply.status}"]
    found, hosted, own = [], json_object(reply.body), _profile(version, key)
    if not part(hosted, "ucp"):
        found.append("this is not a profile")
    elif key not in parts(hosted, _keys_member(version)):
        found.append("this Byline's key is missing, so write and upload the files again")
    elif hosted["ucp"] != own["ucp"]:
        found.append("this is out of date, so write and upload the files again")
    if not _may_be_cached(reply.headers.get("cache-control", "")):
        found.append(
            f"the host must send `Cache-Control: public, max-age={_SHORTEST_CACHE_SECONDS}`"
        )
    return found


def _may_be_cached(header: str) -> bool:
    directives = dict(it.strip().partition("=")[::2] for it in header.lower().split(","))
    age = re.fullmatch(r'"?([0-9]{1,18})"?', directives.get("max-age", ""))
    is_public = directives.keys() & {"public", "private", "no-store", "no-cache"} == {"public"}
    return is_public and age is not None and int(age[1]) >= _SHORTEST_CACHE_SECONDS


def _keys_member(version: str) -> str:
    return "keys" if version >= protocol.NEWEST else "signing_keys"


def _profile(version: str, key: dict[str, str]) -> Json:
    site = f"https://ucp.dev/{version}"
    service = {"version": version, "spec": f"{site}/specification/overview"}
    named = {
        f"{protocol.SERVICE}.{it}": _capability(it, version, site)
        for it in protocol.capabilities(version)
    }
    ucp: Json
    if version == protocol.FIRST:
        ucp = {
            "services": {protocol.SERVICE: service},
            "capabilities": [{"name": name, **it} for name, it in named.items()],
        }
    else:
        files = {"rest": "rest.openapi.json", "mcp": "mcp.openrpc.json"}
        transports = [
            service | {"transport": name, "schema": f"{site}/services/shopping/{file}"}
            for name, file in files.items()
        ]
        ucp = {
            # 2026-01-23 allows no service without an endpoint, and an agent has none.
            "services": {protocol.SERVICE: transports} if version >= protocol.APRIL else {},
            "capabilities": {name: [it] for name, it in named.items()},
            "payment_handlers": {},
        }
    return {"ucp": {"version": version, **ucp}, _keys_member(version): [key]}


def _capability(name: str, version: str, site: str) -> Json:
    is_extension = name in protocol.EXTENSIONS
    section = "shopping/" if version >= protocol.NEWEST and not is_extension else ""
    entry = {
        "version": version,
        "spec": f"{site}/specification/{section}{name.replace('.', '/')}",
        "schema": f"{site}/schemas/shopping/{name.replace('.', '_')}.json",
    }
    return entry | {"extends": f"{protocol.SERVICE}.checkout"} if is_extension else entry
