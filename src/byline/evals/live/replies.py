"""Judging the replies of a live check, once their calls have succeeded. No I/O."""

from collections.abc import Sequence

from byline.core.conversation import Finished, Reply
from byline.core.conversation.receipt import UNSEEN_IMAGES
from byline.evals.live import plan
from byline.evals.live.prompts import LOCKER_TOOL, Prompts, contains_phrase, names_colours
from byline.evals.live.remedies import (
    REPORT_IT,
    enable_tools,
    lane_config,
    model_config,
    stop_images,
    stop_streaming,
)
from byline.evals.live.report import CallError, CheckResult, Remedy
from byline.llm.providers.wire import object_in
from byline.llm.routing import Choice
from byline.llm.routing.reasoning import is_reasoning

_WEAK_MODEL = Remedy("The call itself worked. A small model may just have slipped: try it again.")
_SHORTEST_STREAM = 60  # Characters. A host may well send fewer in one piece.


def text(done: Finished, prompts: Prompts, choice: Choice) -> CheckResult:
    if contains_phrase(done.reply.message.text, prompts.phrase):
        seconds = (done.receipt.duration_ms or 0) / 1000
        return CheckResult("text", "ok", f"answered in {seconds:.1f} s")
    return _no_answer("text", done.reply, choice) or CheckResult(
        "text", "warning", "it answered, but not with the words asked for", remedy=_WEAK_MODEL
    )


def stream(reply: Reply, arrivals: Sequence[float], choice: Choice) -> CheckResult:
    """`arrivals` has the time at which each piece of text came."""
    if len(arrivals) < 2:
        if problem := _no_answer("stream", reply, choice):
            return problem
        if len(reply.message.text) < _SHORTEST_STREAM:
            summary = "the answer was too short to tell whether it streams"
            return CheckResult("stream", "warning", summary, remedy=_WEAK_MODEL)
        advice = "The host, or a gateway on the way, does not stream. Answers appear all at once."
        return CheckResult("stream", "warning", "it came in one piece", remedy=Remedy(advice))
    summary = f"{len(arrivals)} pieces over {arrivals[-1] - arrivals[0]:.1f} s"
    if reply.usage is None:
        remedy = stop_streaming(choice, "Without usage, a streamed call's cost is unknown.")
        return CheckResult("stream", "warning", f"{summary}, but no usage", remedy=remedy)
    return CheckResult("stream", "ok", f"{summary}, with usage")


def bad_tool_call(reply: Reply, choice: Choice) -> CheckResult | None:
    """What is wrong with the reply that should have called the tool, if anything."""
    calls = reply.message.calls
    if reply.stop in ("length", "refusal"):
        return _no_answer("tools", reply, choice)
    if not calls:
        summary = "the model did not call the tool"
        if LOCKER_TOOL.name in reply.message.text and "{" in reply.message.text:
            summary = "the tool call came back as plain text"
        if choice.model.tools in ("schema", "guided"):  # Byline reads the calls, so no host erred.
            return CheckResult("tools", "warning", summary, remedy=enable_tools(choice))
        return CheckResult("tools", "fault", summary, remedy=enable_tools(choice))
    if any(it.name != LOCKER_TOOL.name or object_in(it.arguments) is None for it in calls):
        summary = "the tool call had a wrong name or broken arguments"
        return CheckResult("tools", "fault", summary, remedy=enable_tools(choice))
    return None


def tool_answer(reply: Reply, prompts: Prompts, choice: Choice) -> CheckResult:
    if contains_phrase(reply.message.text, prompts.label):
        return CheckResult("tools", "ok", "called the tool, and used its result")
    return _no_answer("tools", reply, choice) or CheckResult(
        "tools", "warning", "called the tool, but did not use its result", remedy=_WEAK_MODEL
    )


def has_reasoning(reply: Reply) -> bool:
    return any(map(is_reasoning, reply.message.parts))


def reasoning(
    first: Reply, second: Finished, rejection: CallError | None, choice: Choice
) -> CheckResult:
    """`second` is the call that handed back the reasoning of `first`."""
    if not has_reasoning(first):
        if choice.model.reasoning == "none":
            return CheckResult("reasoning", "skipped", "the model does not reason")
        return CheckResult("reasoning", "skipped", "the model gave none with its tool call")
    changes = [it for it in second.receipt.changes if "reasoning" in it]
    if any(it.startswith("sent it again") for it in changes):
        summary = "the provider rejected its own reasoning, so the call was sent again without it"
        return CheckResult("reasoning", "fault", summary, rejection, rejected_reasoning(choice))
    if withheld := [it for it in changes if it.startswith(("withheld", "left out"))]:
        advice = (
            "The model starts each step without its earlier thinking. A gateway may be removing "
            "the encrypted form: if so, use the provider's own address."
        )
        summary = f"not handed back: Byline {withheld[0]}"
        return CheckResult("reasoning", "warning", summary, remedy=Remedy(advice))
    return CheckResult("reasoning", "ok", "handed back with the tool's result, and accepted")


def rejected_reasoning(choice: Choice) -> Remedy:
    advice = (
        "Only the account that issued reasoning can read it, so a gateway that spreads calls over "
        "several accounts or regions causes this."
    )
    if not choice.lane.base_url:
        return Remedy(f"{advice} If you use none, put this report in a bug report.")
    example = f'base_url = "https://HOST{choice.lane.host.version_path}"'
    return Remedy(f"{advice} Point the lane at just one:", config=lane_config(choice, example))


def image(done: Finished, prompts: Prompts, choice: Choice) -> CheckResult:
    if any(it.startswith(UNSEEN_IMAGES) for it in done.receipt.changes):
        return CheckResult("image", "skipped", plan.CANNOT_SEE)
    if names_colours(done.reply.message.text, prompts.colours):
        return CheckResult("image", "ok", "named the colours of a generated image")
    remedy = stop_images(choice, "The host may drop images without a word, or the model erred.")
    return _no_answer("image", done.reply, choice) or CheckResult(
        "image", "warning", "it answered, but did not see what the image shows", remedy=remedy
    )


def cache_hit(reply: Reply) -> CheckResult | None:
    usage = reply.usage
    # A few cached tokens may be no more than the host's own template.
    if not usage or usage.cache_read <= usage.prompt // 4:
        return None
    summary = f"{usage.cache_read:,} of {usage.prompt:,} tokens were read from the cache"
    return CheckResult("cache", "ok", summary)


def cache_miss(choice: Choice) -> CheckResult:
    if plan.promises_caching(choice):
        advice = (
            "Each step of a long conversation will cost the full price, about ten times a cached "
            "one. A gateway may be removing cache_control, or spreading calls over workspaces: "
            f"if so, use the provider's own address. {REPORT_IT}"
        )
        summary = "a repeated prompt was not read from the cache"
        return CheckResult("cache", "fault", summary, remedy=Remedy(advice))
    advice = (
        "This host caches only when it can, or does not report it. If `byline usage` never shows "
        "cached tokens, expect long conversations to be slower or to cost more."
    )
    return CheckResult("cache", "warning", "no cache hit in two tries", remedy=Remedy(advice))


def _no_answer(check: str, reply: Reply, choice: Choice) -> CheckResult | None:
    if reply.stop == "refusal":
        advice = "The prompt is harmless, so check any content filter on the account."
        return CheckResult(check, "warning", "the model declined to answer", remedy=Remedy(advice))
    if reply.stop == "length":
        remedy = Remedy("The call itself worked, and the agent's own limit is higher.")
        if has_reasoning(reply) or reply.reasoning_tokens:
            advice = f"{remedy.advice} To have the model think less:"
            remedy = Remedy(advice, config=model_config(choice, 'effort = "low"'))
        summary = "it reached this check's output limit before it had answered"
        return CheckResult(check, "warning", summary, remedy=remedy)
    if not reply.message.text.strip() and not reply.message.calls:
        advice = f"The host sent no text. Check its chat template, or run this again. {REPORT_IT}"
        return CheckResult(check, "fault", "the reply was empty", remedy=Remedy(advice))
    return None
