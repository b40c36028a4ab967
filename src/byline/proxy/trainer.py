"""Calls to a trainer's own server: what it may be sent, and the token ids that it gives back."""

from collections.abc import Sequence
from contextlib import suppress

import aiohttp
from msgspec.structs import replace
from yarl import URL

from byline.core.config import Settings
from byline.core.conversation import Message, ModelError, Native, Reasoning, Request, Stop
from byline.core.errors import UsageError
from byline.llm.providers import token_ids
from byline.llm.providers.wire import Json, loads, obj
from byline.llm.routing import Choice, resolve
from byline.llm.training_policy import gate
from byline.llm.training_policy.consent import Consent
from byline.llm.training_policy.terms import unfit_to_train
from byline.proxy.endpoint import Endpoint
from byline.proxy.http import web_proxy
from byline.proxy.outbound import Outbound, translated
from byline.store.training.samples import Sample
from byline.store.training.trainer_bindings import TrainerBinding

NO_IDS = "the server returned no token ids"
# No dialect has these, but trainers' servers do, and so they go as they came.
SAMPLING = ("top_k", "min_p", "repetition_penalty", "min_tokens", "chat_template_kwargs")
_SEALED = (
    "The request holds encrypted or signed reasoning, which never goes to a trainer's server, and "
    "is not stripped behind your back. Nothing was sent. Start a new conversation."
)
_TOKENIZE_SECONDS = 60


def choose(binding: TrainerBinding, asked: str | None, settings: Settings) -> Choice:
    try:
        choice = resolve(binding.model, settings)
    except UsageError as error:
        raise ModelError("not_found", f"{error} See `byline trainer`.") from None
    reason = f"its {binding.subject.partition(':')[0]} is pointed at a trainer's server"
    # A name that a client made up must not reach a receipt unchecked.
    is_sound = asked and asked.isprintable() and len(asked) <= 200 and not asked.startswith("/")
    requested = asked if asked and is_sound else binding.model
    return replace(choice, requested=requested, reason=reason, route=None)


def admit(
    choice: Choice, settings: Settings, binding: TrainerBinding, consent: Consent, is_sealed: bool
) -> None:
    """Raises if the call may not go to the trainer. Checked each time, since settings change."""
    if problem := unfit_to_train(choice, settings):
        raise ModelError("forbidden", f"{problem} See `byline trainer`.")
    if consent.refuses(binding.since):
        raise ModelError(
            "forbidden",
            "Consent to training is off for this conversation, so it cannot go to a trainer's "
            "server. See `byline consent` and `byline trainer`.",
        )
    if is_sealed:
        raise ModelError("bad_request", _SEALED, detail={"code": "encrypted_reasoning"})


def build(
    request: Request,
    lines: Sequence[gate.JudgedMessage],
    binding: TrainerBinding,
    endpoint: Endpoint,
    sampling: Json,
) -> Outbound:
    """`lines` take the place of the request's own messages. `sampling` has some of `SAMPLING`."""
    screened = gate.screen(lines)
    if all(line.bar for line in screened):
        raise ModelError(
            "forbidden",
            "Nothing in the request may go to a trainer's server: it retells what another model "
            "wrote, or what was said without consent. See docs/training.md#the-gate.",
        )
    messages = tuple(_with_plain_thinking(endpoint, line.message) for line in gate.shown(screened))
    # SGLang gives no token ids in a stream.
    request = replace(request, messages=messages, stream=False)
    outbound = translated(request, endpoint, token_ids.ASKING | sampling)
    outbound.binding, outbound.sampling = binding, outbound.sampling | sampling
    if withheld := sum(bool(line.bar) for line in screened):
        outbound.changes.append(f"withheld messages that may not be trained on ({withheld})")
    before = sum(len(line.message.reasoning) for line in lines)
    after = sum(len(line.message.reasoning) for line in screened)
    if (lost := before - after) > 0:
        outbound.changes.append(f"withheld reasoning that may not be trained on ({lost})")
    return outbound


async def sample(
    http: aiohttp.ClientSession, endpoint: Endpoint, outbound: Outbound, stop: Stop
) -> tuple[Sample | None, list[str]]:
    """The reply's token ids, if they can be trusted, and notes for the receipt."""
    binding = outbound.binding
    assert binding is not None
    found = token_ids.read(outbound.reader.body)
    prompt = found.prompt or await _tokenized(http, endpoint, found.prompt_text)
    usage = outbound.reader.usage
    if not prompt or not found.completion:
        return None, [NO_IDS]
    if usage and (len(prompt), len(found.completion)) != (usage.prompt, usage.output):
        return None, [f"{NO_IDS} that agree with its own count of tokens"]
    version = found.version or binding.version or outbound.reader.reported or binding.model
    missing = found.logprobs.count(None)
    notes = [f"the server gave no log-probability for some tokens ({missing})"] if missing else []
    made = Sample(
        version, outbound.sampling, prompt, found.completion, found.logprobs, stop, found.spelt
    )
    return made, notes


def _with_plain_thinking(endpoint: Endpoint, message: Message) -> Message:
    """Only a trainer's server gets another model's thinking. Servers differ on its field name."""
    if not (thinking := "\n\n".join(part.text for part in message.reasoning)):
        return message
    fields = dict.fromkeys(("reasoning_content", "reasoning"), thinking)
    thought = Reasoning("readable", thinking, Native(endpoint.target.issuer, fields))
    return replace(
        message, parts=(thought, *(p for p in message.parts if type(p) is not Reasoning))
    )


async def _tokenized(http: aiohttp.ClientSession, endpoint: Endpoint, prompt: str) -> list[int]:
    """llama.cpp gives only the prompt's text, with its special tokens spelt out."""
    url = URL(endpoint.url.removesuffix("/v1") + "/tokenize")
    with suppress(aiohttp.ClientError, TimeoutError, ModelError):
        if prompt:
            async with http.post(
                url,
                json={"content": prompt, "add_special": False, "parse_special": True},
                headers=endpoint.headers | {"connection": "close"},
                allow_redirects=False,
                proxy=web_proxy(url),
                timeout=aiohttp.ClientTimeout(total=_TOKENIZE_SECONDS),
            ) as response:
                return token_ids.ids(obj(loads(await response.read())).get("tokens"))
    return []
