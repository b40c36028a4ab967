"""Reading files, and judging each response in them."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from byline.audit import databases
from byline.audit.counting import Counting
from byline.audit.evidence import Evidence
from byline.audit.lanes import LaneTotals
from byline.audit.log import Log
from byline.audit.notes import NO_RESPONSES, Notes
from byline.audit.readers import GENERIC, byline_store, read_log, read_tables
from byline.audit.readers.agents import refuse_prose
from byline.audit.readers.guesses import Guesses
from byline.audit.repeats import Repeats
from byline.audit.response import Response, seconds, when
from byline.audit.sources import Opener, Source, Unreadable
from byline.audit.totals import AuditTotals
from byline.core.conversation import timestamp
from byline.llm.fingerprints import Examiner, Judgement
from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.ids import may_hold_time
from byline.llm.fingerprints.pooling import Observation, pool
from byline.llm.fingerprints.tokenizers import Tokenizer
from byline.llm.providers.wire import Json


class Audit:
    """Reads log files, judges each response, and adds it to the totals."""

    def __init__(
        self,
        examiner: Examiner,
        mapped: Mapping[str, str],
        progress: Callable[[int], None],
        emit: Callable[[Json], None] | None = None,
        tokenizers: Mapping[str, Tokenizer] | None = None,
    ) -> None:
        """`progress` is told of bytes as they are read, and `emit` is given each response."""
        # A row cannot wait for its counts, so then the tokenizers are all held at once.
        counting = Counting(tokenizers or {}, in_batches=emit is None)
        self.notes, self.totals = Notes(), AuditTotals(counting)
        self.logs: set[str] = set()
        self._examiner, self._guesses, self._emit = examiner, Guesses(mapped), emit
        self._opener = Opener(self._read, self.notes, progress)
        self._repeats = Repeats(self.notes, self._examine)

    def read(self, path: Path) -> bool:
        """Returns whether it is a log, or holds one."""
        before = self.notes.files.total()
        self._opener.open(path)
        return self.notes.files.total() > before

    def _read(self, source: Source) -> None:
        if source.head.startswith(databases.MAGIC):
            with databases.opened(source, self.notes) as tables:
                format, responses = read_tables(tables, self._guesses)
                self._take(source.name, format, responses)
                for probe in byline_store.probes(tables) if format == "byline" else ():
                    self.totals.add_probe(probe)
        elif source.name.endswith((".db-wal", ".sqlite-wal")) and source.head:
            raise Unreadable("it holds a database's latest changes; unpack the two to read those")
        else:
            refuse_prose(source)
            self._take(source.name, *read_log(Log(source, self.notes), self._guesses))

    def _take(self, file: str, format: str, responses: Iterator[Response]) -> None:
        first = next(responses, None)
        # A known agent's session can be empty, but then the whole of it must have been understood.
        if first is None and (format in (GENERIC, "replies") or self.notes.has_loss(file)):
            raise Unreadable(NO_RESPONSES)
        self.notes.files[format] += 1
        self.logs.add(file)
        responses = chain([first] if first else [], responses)
        for response in self._repeats.originals(file, format, responses):
            self._count(file, format, response)

    def finish(self) -> None:
        """Counts what forks repeat of sessions whose files were not read, and the last tokens."""
        for file, format, response in self._repeats.orphans():
            self._count(file, format, response)
        self.totals.measure_waiting()

    def _examine(self, response: Response) -> tuple[Judgement, tuple[str, ...]]:
        """Its judgement and the forms of its reasoning, which are kept on it."""
        if response.judgement and response.forms is not None:
            return response.judgement, response.forms
        if response.id and may_hold_time(response.id):
            response.marks.created = response.marks.created or seconds(response.time)
        judged, forms = self._examiner.examine(response.marks, response.claims)
        if response.claim_is_latest and judged.verdict == "mismatch":  # The user may have switched.
            response.claims = ()
            judged, forms = self._examiner.examine(response.marks, ())
        response.judgement, response.forms = response.judgement or judged, forms
        return response.judgement, forms

    def _count(self, file: str, format: str, response: Response) -> None:
        judged, forms = self._examine(response)
        kept = self.totals.add(format, file, response, judged, forms)
        if self._emit:
            self._emit(_row(file, format, response, judged, forms) | self._pooled(judged, *kept))

    def _pooled(
        self,
        judged: Judgement,
        conversation: Evidence,
        lane: LaneTotals,
        measurement: Measurement | None,
    ) -> Json:
        """The fields of a row that draw on counts, and on the responses before it."""
        rules, counted = self._examiner.rules, None
        if measurement and measurement.counts and not judged.family:
            counted = pool([Observation(judged, measurement)], conversation.claims, rules).family
        of_conversation, of_lane = conversation.so_far(rules), lane.evidence.so_far(rules)
        return {
            "counted_family": counted,
            "overbilled": bool(measurement and measurement.overbilling),
            "conversation_verdict": of_conversation.verdict,
            "conversation_family": of_conversation.family,
            "lane": lane.lane,
            "lane_verdict": of_lane.verdict,
            "lane_family": of_lane.family,
        }


def _row(
    file: str, format: str, response: Response, judged: Judgement, forms: tuple[str, ...]
) -> Json:
    return {
        "file": file,
        "line": response.line,
        "format": format,
        "session": response.session or file,
        "parent": response.parent,
        "subagent": response.subagent,
        "id": response.id,
        "time": timestamp(moment) if (moment := when(response.time)) else None,
        "claimed": response.claimed,
        "family": judged.family,
        "host": judged.host,
        "signed_as": judged.signed_as,
        "verdict": judged.verdict,
        "evidence": judged.evidence,
        "reasoning": forms,
    }
