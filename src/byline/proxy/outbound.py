"""Building one attempt's request for its endpoint, and the reader for what comes back."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from byline.core import catalog
from byline.core.conversation import Request
from byline.llm.local import constrained
from byline.llm.providers import CODECS, ReplyReader
from byline.llm.providers.chunks import Chunk, encode_body
from byline.llm.providers.computer.replies import reading
from byline.llm.providers.limits import default_output
from byline.llm.providers.wire import Json
from byline.llm.routing import computer
from byline.llm.routing.handoff import counted
from byline.llm.routing.reasoning import digest, digests
from byline.llm.routing.translation import translate
from byline.proxy.endpoint import Endpoint
from byline.store.training.trainer_bindings import TrainerBinding

_SAMPLING = (*CODECS["chat"].sampling, "max_tokens")


class Outbound(Struct):
    """One attempt's encoded request, and the reader for its reply."""

    path: str
    body: bytes
    reader: ReplyReader
    changes: list[str]
    has_reasoning: bool
    max_output: int | None
    headers: dict[str, str] = {}
    reply_headers: Mapping[str, str] = {}
    # If `body` was put together from chunks: those, and all the rest of it.
    chunks: Sequence[Chunk] = ()
    rest: Json | None = None
    # For a trainer's server, whose token ids are kept:
    binding: TrainerBinding | None = None
    sampling: Json = {}


def streams(request: Request, endpoint: Endpoint) -> bool:
    kind = endpoint.target.kind
    needs_to = _exceeds_unstreamed(request.max_output or default_output(endpoint.target), endpoint)
    return kind.always_streams or (endpoint.may_stream and (request.stream or needs_to))


def _exceeds_unstreamed(limit: int | None, endpoint: Endpoint) -> bool:
    most = endpoint.target.kind.most_unstreamed
    return bool(most and limit and limit > most)


@lru_cache(maxsize=256)
def _is_closed(upstream: str) -> bool:
    return catalog.is_closed([upstream], [])


def translated(request: Request, endpoint: Endpoint, more: Json | None = None) -> Outbound:
    """`more` is added to the body."""
    target = endpoint.target
    request = replace(request, stream=streams(request, endpoint))
    is_constrained = target.model.tools in ("schema", "guided") and request.tools
    if is_constrained or computer.rewrites_history(request, target):  # Neither works in parts.
        request = replace(request, messages=request.messages[:])
    request, changes, older = translate(request, target)
    has_reasoning = older.has_reasoning or any(map(digests, request.messages))
    reader = None
    extra: Json = {}

    if endpoint.embedded:
        # Thinking would cost a CPU minutes for each step, so there it must be asked for.
        thinks = request.effort != "none" if request.effort else endpoint.embedded.listening.on_gpu
        if not thinks and not request.effort and target.model.reasoning == "readable":
            changes.append("turned thinking off, since the model runs on a CPU")
        extra = {"return_progress": True, "chat_template_kwargs": {"enable_thinking": thinks}}
        request = replace(request, effort=None)
    if is_constrained:
        reader = constrained.ConstrainedReader(target.issuer, f"call_{len(request.messages)}")
        is_guided = target.model.tools == "guided"
        request, fields = constrained.constrain(request, is_guided)
        extra |= fields
        changes.append(constrained.change_to(request, is_guided))

    rewritten = older.rewritten.copy()
    body = computer.encode_request(request, target, rewritten) | extra | (more or {})
    changes += counted(rewritten)
    # The system prompt may be the first item, and comes before the history.
    first = body[CODECS[target.kind.dialect].history][0] if older.chunks else {}
    place = int(first.get("role") in ("system", "developer"))
    outbound = prepared(body, endpoint, changes, request, has_reasoning, older.chunks, place)
    outbound.reader = reader or outbound.reader
    outbound.sampling = {name: body[name] for name in _SAMPLING if name in body}
    return outbound


def prepared(
    body: Json,
    endpoint: Endpoint,
    changes: Iterable[str],
    request: Request,
    has_reasoning: bool,
    chunks: Sequence[Chunk] = (),
    place: int = 0,
) -> Outbound:
    """`chunks` go into the body's history, at `place`."""
    target = endpoint.target
    codec, header = CODECS[target.kind.dialect], target.kind.session_header
    # A closed model's servers always read its calls, so one in its text is a quotation.
    is_quoting = not target.kind.is_owner_named and _is_closed(target.upstream)
    callable_tools = () if is_quoting or request.tool_choice.mode == "none" else request.tools
    headers = {header: digest(request.cache_key)} if header and request.cache_key else {}
    if form := computer.format_for(request, target):
        codec, headers = reading(codec, form), headers | form.headers
    return Outbound(
        codec.path(target, streams(request, endpoint)),
        encode_body(body, codec.history, chunks, place),
        ReplyReader(codec, target.issuer, callable_tools),
        list(changes),
        has_reasoning,
        None if "max_output_tokens" in target.kind.refuses else request.max_output,
        headers,
        chunks=chunks,
        rest=body if chunks else None,
    )
