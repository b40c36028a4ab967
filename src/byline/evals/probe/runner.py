"""Making a probe's calls through the proxy: as few as settle the matter."""

import re
import secrets
from collections.abc import Awaitable, Callable, Iterable
from random import Random

from msgspec.structs import replace

from byline.agent.proxy_client import ModelClient
from byline.core.config import Settings
from byline.core.conversation import Call, Event, Failed, Finished, Receipt, Usage, timestamp
from byline.core.errors import BylineError
from byline.evals.probe import plan
from byline.llm.fingerprints import NameClaim
from byline.llm.fingerprints.names import families_named
from byline.llm.fingerprints.probing.conclusion import conclude
from byline.llm.fingerprints.probing.fitting import fit
from byline.llm.fingerprints.probing.result import Probe, Sample
from byline.llm.fingerprints.probing.table import built_in_table, reordered
from byline.llm.fingerprints.rules import Rules
from byline.llm.routing import resolve

_BLAMES_OUTPUT_LIMIT = re.compile(r"max_?\w*tokens|budget_?tokens|output limit", re.IGNORECASE)


class ProbeRun:
    """One probe of one model. `find_earlier` gives the last probe of a LANE/ID."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        rules: Rules,
        client: ModelClient,
        find_earlier: Callable[[str], Awaitable[Probe | None]],
        observe: Callable[[Event], None],
    ) -> None:
        self._name, self._settings, self._rules = name, settings, rules
        self._client, self._find_earlier, self._observe = client, find_earlier, observe
        self._choice = plan.one_model(name, settings)
        self._table, self._random = built_in_table(), Random()
        self._receipts: list[Receipt] = []
        self._needs_room = False
        self._streams = True

    async def run(self) -> Probe:
        """A call that is refused or fails ends it, with the outcome "failed"."""
        try:
            return await self._run()
        except BylineError as error:
            return self._result(str(error))

    async def _run(self) -> Probe:
        first, *rest = self._table.draw(self._random)
        samples = [await self._measure(first)]
        if samples[0].prompt:
            samples += await self._measure_each(rest)
        if fit(samples, self._table).outcome in ("unknown", "invented"):
            # Backwards, so that a lane that takes turns gives each text to another model.
            samples += await self._measure_each(reordered(it, self._random) for it in samples[::-1])

        earlier, repeated = await self._find_earlier(self._model()), []
        if earlier and earlier.outcome == fit(samples, self._table).outcome == "unknown":
            # No table has its counts, so only the earlier phrases can show that it is the same.
            texts = {it.kind: reordered(it, self._random) for it in earlier.samples}.values()
            wrapping = {"opening": first.opening, "closing": first.closing}
            repeated = await self._measure_each(replace(it, **wrapping) for it in texts)
            if not all(it.prompt for it in repeated):
                earlier = None
        measured = replace(self._result(""), samples=tuple(samples))
        return conclude(measured, self._claimed(), earlier, repeated, self._table)

    async def _measure_each(self, texts: Iterable[Sample]) -> list[Sample]:
        return [await self._measure(it) for it in texts]

    async def _measure(self, sample: Sample) -> Sample:
        while True:
            is_first = all(it.status != "ok" for it in self._receipts)
            done = await self._call(sample.text)
            if isinstance(done, Failed):
                failure = done.failure
                wants_room = failure.kind == "bad_request" and not self._needs_room
                if not (wants_room and _BLAMES_OUTPUT_LIMIT.search(failure.message)):
                    raise BylineError(failure.message)
                self._needs_room = True
            elif (usage := done.reply.usage or Usage()).prompt or not is_first:
                return replace(sample, prompt=usage.prompt, cached=usage.cache_read)
            else:
                self._streams = False  # Some gateways report usage only in a whole reply.

    async def _call(self, text: str) -> Finished | Failed:
        request = replace(plan.request_for(text, self._choice), stream=self._streams)
        if self._needs_room:
            request = replace(request, max_output=plan.ROOMY_OUTPUT)
        most = sum(it.usage.output for it in self._receipts) + (request.max_output or 0)
        if most > plan.output_allowance(self._choice):
            raise BylineError("The model writes so much that it would cost more than was stated.")
        done = await self._client.call(Call(request, self._name, purpose="probe"), self._observe)
        if done.receipt:
            self._receipts.append(done.receipt)
        return done

    def _model(self) -> str:
        """Only a receipt says which model local/default is."""
        return self._receipts[-1].model if self._receipts else self._choice.name

    def _claimed(self) -> set[str]:
        choice, families = self._choice, self._rules.families
        if choice.name != self._model():
            choice = resolve(self._model(), self._settings)
        claim = NameClaim.of(choice)
        vendor = claim.family or ""
        is_known = vendor in families or any(vendor in it.families for it in self._table.tokenizers)
        return families_named(claim.name, families) | ({vendor} if is_known else set())

    def _result(self, reason: str) -> Probe:
        """It stands as failed until its counts are judged."""
        costs = [it.cost for it in self._receipts if it.status == "ok"]
        return replace(
            failed_probe(self._model(), reason),
            receipts=tuple(it.id for it in self._receipts),
            usage=sum((it.usage for it in self._receipts), Usage()),
            cost=None if None in costs else round(sum(filter(None, costs)), 10),
        )


def failed_probe(model: str, reason: str) -> Probe:
    sentence = f"The probe could not be finished. {reason}"
    return Probe(
        id=secrets.token_hex(6), time=timestamp(), model=model, outcome="failed", sentence=sentence
    )
