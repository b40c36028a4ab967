"""Making the calls of a live check, in order, and stopping when the rest would fail too."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from random import Random

from msgspec.structs import replace

from byline.agent.proxy_client import ModelClient
from byline.core.config import LOCAL_DEFAULT, Settings
from byline.core.conversation import (
    Call,
    Event,
    Failed,
    Finished,
    Opened,
    Receipt,
    Request,
    TextDelta,
)
from byline.evals.live import plan, receipts, remedies, replies
from byline.evals.live.prompts import Prompts
from byline.evals.live.redaction import ReportRedactor
from byline.evals.live.report import CheckResult
from byline.llm.providers.errors import blames_reasoning
from byline.llm.routing import Choice, resolve

_LONGEST_WAIT_SECONDS = 10
_CACHE_WAIT_SECONDS = 3  # A provider may fill its cache after it has answered.


class LiveCheck:
    """What is to be sent to one model, and the most that it can cost. It makes no call."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings = name, settings
        self.choice = resolve(name, settings)
        self.prompts = Prompts(self.choice, Random())
        self.price = self.choice.price()
        self.ceiling = plan.ceiling(self.choice, self.prompts, self.price)


class LiveRun:
    """One run of a live check. Its results are redacted, and its receipts are not."""

    def __init__(
        self,
        check: LiveCheck,
        client: ModelClient,
        redactor: ReportRedactor,
        find_receipt: Callable[[str], Receipt | None],
        observe: Callable[[Event], None],
    ) -> None:
        self.receipts: list[Receipt] = []  # One for each attempt.
        self._check, self._client, self._redactor = check, client, redactor
        self._find_receipt, self._observe = find_receipt, observe
        self._choice: Choice = check.choice
        self._prompts = check.prompts
        self._context: int | None = None
        self._arrivals: list[float] = []  # When each piece of the latest reply's text came.
        self._streams = True
        self._is_stopped = False
        self._reasoning = CheckResult("reasoning", "skipped", "the tool loop did not finish")

    async def results(self, begin: Callable[[str], None]) -> AsyncIterator[CheckResult]:
        """`begin` is told the name of each check as it starts."""
        async for result in self._results(begin):
            yield self._redactor.result(result)

    async def _results(self, begin: Callable[[str], None]) -> AsyncIterator[CheckResult]:
        checks = {
            "text": self._text,
            "stream": self._stream,
            "tools": self._tools,
            "reasoning": self._handed_back,
            "image": self._image,
            "cache": self._cache,
        }
        for name, check in checks.items():
            if self._is_stopped:
                yield CheckResult(name, "skipped", "not tried, after the fault above")
            else:
                begin(name)
                yield await check()
        if answered := [it for it in self.receipts if it.status == "ok"]:
            yield receipts.served_model(answered, self._choice, self._redactor.reported_name)
            yield receipts.usage(answered)
            yield receipts.price(self._check.price, self._choice, answered)
            yield receipts.context(self._context, self._choice)

    async def _text(self) -> CheckResult:
        done = await self._call(self._prompts.text, stream=False)
        if isinstance(done, Failed) and done.failure.kind == "overloaded":  # That costs nothing.
            await asyncio.sleep(min(done.failure.retry_after or 1, _LONGEST_WAIT_SECONDS))
            done = await self._call(self._prompts.text, stream=False)
        if isinstance(done, Finished):
            return replies.text(done, self._prompts, self._choice)
        result = self._fault("text", done)
        if not self._is_stopped and not plan.why_not_stream(self._choice):
            return replace(result, status="warning")  # It takes only streams, as the agent sends.
        self._is_stopped = True
        return result

    async def _stream(self) -> CheckResult:
        if reason := plan.why_not_stream(self._choice):
            return CheckResult("stream", "skipped", reason)
        done = await self._call(self._prompts.stream)
        if isinstance(done, Failed):
            self._streams = False  # So that this fault does not hide how the other checks fare.
            return self._fault("stream", done)
        return replies.stream(done.reply, self._arrivals, self._choice)

    async def _tools(self) -> CheckResult:
        first = await self._call(self._prompts.tools)
        if isinstance(first, Failed):
            return self._fault("tools", first)
        if problem := replies.bad_tool_call(first.reply, self._choice):
            return problem
        earlier = len(self.receipts)
        second = await self._call(self._prompts.after_tool_call(first.reply.message))
        if isinstance(second, Failed):
            result = self._fault("tools", second)
            if blames_reasoning(second.failure):
                summary = "the tool's result was refused over the reasoning that went with it"
                remedy = replies.rejected_reasoning(self._choice)
                return replace(result, summary=summary, remedy=remedy)
            return result
        errors = filter(None, map(remedies.recorded_error, self.receipts[earlier:]))
        self._reasoning = replies.reasoning(first.reply, second, next(errors, None), self._choice)
        return replies.tool_answer(second.reply, self._prompts, self._choice)

    async def _handed_back(self) -> CheckResult:
        """The tool loop's calls show this, so it makes none."""
        return self._reasoning

    async def _image(self) -> CheckResult:
        if reason := plan.why_not_image(self._choice):
            return CheckResult("image", "skipped", reason)
        done = await self._call(self._prompts.image)
        if isinstance(done, Failed):
            return self._fault("image", done)
        return replies.image(done, self._prompts, self._choice)

    async def _cache(self) -> CheckResult:
        first = await self._call(self._prompts.cache)
        if isinstance(first, Failed):
            return self._fault("cache", first)
        if first.reply.usage is None:
            return CheckResult("cache", "skipped", "without usage, a cache hit cannot be seen")
        for attempt in range(plan.cache_reads(self._choice)):
            if attempt:
                await asyncio.sleep(_CACHE_WAIT_SECONDS)
            done = await self._call(self._prompts.after_cache_write(first.reply.message))
            if isinstance(done, Failed):
                return self._fault("cache", done)
            if hit := replies.cache_hit(done.reply):
                return hit
        return replies.cache_miss(self._choice)

    def _fault(self, check: str, failed: Failed) -> CheckResult:
        error = remedies.call_error(failed.failure)
        self._is_stopped = remedies.is_fatal(check, error)
        summary, remedy = remedies.diagnose(check, error, self._choice, self._check.settings)
        return CheckResult(check, "fault", summary, error, remedy)

    async def _call(self, request: Request, stream: bool = True) -> Finished | Failed:
        opened: list[Receipt] = []
        self._arrivals = []

        def observe(event: Event) -> None:
            if isinstance(event, Opened):
                opened.append(event.receipt)
                self._context = event.context
            elif isinstance(event, TextDelta) and event.text:
                self._arrivals.append(time.monotonic())
            self._observe(event)

        request = replace(request, stream=stream and self._streams)
        outcome = await self._client.call(Call(request, self._check.name, purpose="check"), observe)
        last = outcome.receipt
        # The proxy tells how the last attempt ended. The store knows about any before it.
        earlier = (it for it in opened if last is None or it.id != last.id)
        self.receipts += [self._find_receipt(it.id) or it for it in earlier]
        if last:
            self.receipts.append(last)
            if self._choice.name == LOCAL_DEFAULT:  # Only now is it known which model that is.
                self._choice = resolve(last.model, self._check.settings)
        return outcome
