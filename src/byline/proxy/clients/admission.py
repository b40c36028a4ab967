"""Who is calling, and what they sent."""

import asyncio
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import get_args

from aiohttp import web
from msgspec import Struct

from byline.core.conversation import ModelError, Purpose
from byline.llm.compat import ClientDialect, ClientRequest
from byline.llm.compat.fields import parse
from byline.llm.compat.prefix_parser import Parsed, Prefix, opening_of, parse_after
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.reasoning_lookup import RequestClues
from byline.proxy.prefix_cache import Owner, PrefixCache
from byline.store.access.tokens import Token, find_token
from byline.store.db.reader import Reader

MAX_BODY_BYTES = 32 * 2**20
_LARGE_BYTES = 2**19  # Work on a larger body goes to a thread, so that other streams keep flowing.
_LONGEST_SESSION = 200
# The first of each that is present counts. A subagent's session has the other as its parent.
_SESSION_HEADERS = (
    "x-byline-session", "x-claude-code-session-id", "session-id", "session_id", "x-session-id",
    "x-session-affinity",
)  # fmt: skip
_SUBAGENT_HEADERS = ("x-claude-code-agent-id", "thread-id")


class AdmittedRequest(Struct, frozen=True):
    """A client's request, authenticated and decoded."""

    dialect: ClientDialect
    token: Token
    headers: Mapping[str, str]
    inbound: ClientRequest
    clues: RequestClues
    is_large: bool


async def admit(
    dialect: ClientDialect, request: web.Request, reader: Reader, prefixes: PrefixCache
) -> AdmittedRequest:
    token = await authenticate(request.headers, reader)
    data = await read_body(request)
    is_large = len(data) > _LARGE_BYTES
    owner = Owner(token.hash, dialect.name)
    opening = opening_of(data, dialect.relay.history)
    known = prefixes.of(owner) if opening and prefixes.has_seen(owner, opening) else None
    if is_large and known is None and (handler := asyncio.current_task()):
        prefixes.lend(len(data), until=handler)
    inbound, clues, parsed = (
        await asyncio.to_thread(decode, dialect, data, known)
        if is_large
        else decode(dialect, data, known)
    )
    if parsed:
        prefixes.keep(owner, parsed.longer, instead_of=parsed.found)
    return AdmittedRequest(dialect, token, request.headers, inbound, clues, is_large)


def decode(
    dialect: ClientDialect, data: bytes, known: Sequence[Prefix] | None
) -> tuple[ClientRequest, RequestClues, Parsed | None]:
    """Goes on from one of the `known` prefixes if it can. With None, it prepares none either."""
    parsed = None
    # A bad body is read again from its start, so that the same fault is named first.
    with suppress(ModelError):
        if known is not None and (parsed := parse_after(data, dialect.relay.history, known)):
            inbound = dialect.decode_request(parsed.body)
            return inbound, RequestClues.of(inbound.request), parsed
    if parsed:  # They may hold the refused items, which no prefix's size counts.
        parsed.found.checkpoints.by_fold.clear()
    inbound = dialect.decode_request(parse(data))
    return inbound, RequestClues.of(inbound.request), None


async def authenticate(headers: Mapping[str, str], reader: Reader) -> Token:
    # A client may send both: a token, and a key that was left in its environment.
    offered = (
        headers.get("authorization", "").rpartition(" ")[2],
        headers.get("x-api-key", "").strip(),
    )
    for secret in filter(None, offered):
        if token := await reader(find_token, reader.driver, secret):
            return token
    problem = (
        "This is not a Byline token, or it was revoked" if any(offered) else "Byline needs a token"
    )
    raise ModelError(
        "auth", f"{problem}. Make one with `byline tokens create NAME`, and use it as the API key."
    )


def origin_of(headers: Mapping[str, str], token: Token) -> CallOrigin:
    def first(*names: str) -> str | None:
        for name in names:
            if (value := headers.get(name)) and value.isprintable():
                return value[:_LONGEST_SESSION]
        return None

    session, subagent = first(*_SESSION_HEADERS), first(*_SUBAGENT_HEADERS)
    parent = first("x-parent-session-id")
    if subagent and subagent != session:
        session, parent = subagent, session
    purpose = _purpose(headers, is_subagent=parent is not None)
    return CallOrigin(session, parent, token.name, token.first_party, purpose, first("traceparent"))


def _purpose(headers: Mapping[str, str], is_subagent: bool) -> Purpose:
    if stated := headers.get("x-byline-purpose", "").lower():
        purposes: tuple[Purpose, ...] = get_args(Purpose)
        if stated not in purposes:
            raise ModelError(
                "bad_request", f"x-byline-purpose: must be one of {', '.join(purposes)}"
            )
        return purposes[purposes.index(stated)]
    return "subagent" if is_subagent or "x-openai-subagent" in headers else "main"


async def read_body(request: web.Request) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise ModelError("bad_request", "content-encoding: must be gzip or deflate", 415)
    check_size(request.content_length or 0)
    chunks, size = [], 0
    while not request.content.at_eof():
        chunks.append(chunk := await request.content.readany())
        check_size(size := size + len(chunk))
    body = b"".join(chunks)
    return body if encoding == "identity" else await asyncio.to_thread(_inflate, body)


def _inflate(body: bytes) -> bytes:
    try:
        inflater = zlib.decompressobj(wbits=47)  # Takes a gzip header or a zlib one.
        inflated = inflater.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        raise ModelError("bad_request", "content-encoding: the body does not decompress") from None
    check_size(len(inflated))
    return inflated


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise ModelError("bad_request", f"The body is over {MAX_BODY_BYTES // 2**20} MB.", 413)
