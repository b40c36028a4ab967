"""An audit's totals, summarised for people to read. It holds no text of any conversation."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from byline.audit.lanes import Overbilled
from byline.audit.outliers import Outlier, outliers
from byline.audit.totals import AuditTotals, SessionTotals, Tally
from byline.llm.fingerprints import Examiner, Judgement, Rules
from byline.llm.fingerprints.pooling import Pooled
from byline.llm.fingerprints.probing.result import Probe
from byline.llm.fingerprints.timeline import Timeline

CAVEAT = (
    "Any of these signals can be copied by a relay or edited in a log. "
    '"Consistent" does not mean proved.'
)
_BILL_CAVEAT = (
    "Reasoning that is billed but not reported, or text cut from the log, looks the same."
)
_FORMS = ("readable", "summarised", "encrypted")


@dataclass
class ModelRow:
    """The totals for one claimed model name."""

    name: str
    reasoning: list[str]
    sessions: int = 0
    subagents: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    families: Counter[str] = field(default_factory=Counter)
    hosts: Counter[str] = field(default_factory=Counter)

    @property
    def responses(self) -> int:
        return self.verdicts.total()

    def share(self, counts: Counter[str]) -> str:
        """With a count beside each name that does not stand for all the responses."""
        named = (k if n == self.responses else f"{k} ({n:,})" for k, n in counts.most_common())
        return ", ".join(named) or "-"


@dataclass
class Finding:
    """Responses of one name that are a mismatch, or are unmasked."""

    verdict: str
    claimed: str
    contradicted: str | None
    family: str
    signed_as: str | None
    responses: int = 0
    hosts: set[str] = field(default_factory=set)
    sessions: dict[str, SessionTotals] = field(default_factory=dict)
    evidence: dict[str, Tally] = field(default_factory=dict)  # Each with where it first stands.
    cannot_tell: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        really = self.signed_as or f"the {self.family} family"
        other = (
            f", also named {self.contradicted},"
            if self.contradicted not in (None, self.claimed)
            else ""
        )
        return f"{self.claimed}{other} has the fingerprints of {really}"


@dataclass(frozen=True, slots=True)
class ConversationRow:
    """The verdict on one session's responses under one name, taken together."""

    session: SessionTotals
    name: str
    pooled: Pooled


@dataclass(frozen=True)
class LaneRow:
    """The verdict on one lane and model name, and how it varied through time."""

    lane: str
    name: str
    pooled: Pooled
    timeline: Timeline
    probe: Probe | None
    overbilled: Overbilled | None

    @property
    def families(self) -> str:
        found = dict.fromkeys([self.pooled.family, *(it.family for it in self.timeline.models)])
        return ", ".join(filter(None, found)) or "-"

    @property
    def rests_on_probe(self) -> bool:
        return self.probe is not None and self.pooled.sentence == self.probe.sentence

    @property
    def through_time(self) -> str:
        pattern = self.timeline.pattern
        if pattern == "inconclusive":
            return "-"
        return f"{pattern}, as expected" if self.timeline.declared else pattern


@dataclass(frozen=True)
class Alert:
    """What only counts, or several responses together, can show. It is never a mismatch."""

    kind: str  # As --fail-on names it.
    headline: str
    details: list[str]
    file: str | None = None  # Where it is first seen.
    line: int | None = None


@dataclass(frozen=True)
class AuditReport:
    """An audit's results: sessions, models, lanes, findings and outliers."""

    sessions: list[SessionTotals]
    models: list[ModelRow]
    findings: list[Finding]
    outliers: list[Outlier]
    conversations: list[ConversationRow]
    lanes: list[LaneRow]
    alerts: list[Alert]
    wants_tokenizers: bool

    @property
    def responses(self) -> int:
        return sum(row.responses for row in self.models)

    @property
    def subagents(self) -> int:
        return sum(session.subagent for session in self.sessions)

    @property
    def kinds(self) -> set[str]:
        """What --fail-on can name."""
        verdicts = {verdict for row in self.models for verdict in row.verdicts}
        kinds = verdicts | {alert.kind for alert in self.alerts}
        kinds |= {row.pooled.verdict for row in self.lanes} & {"suspect"}
        return kinds | {"outlier"} if self.outliers else kinds

    @property
    def unmasked_by_counts(self) -> list[LaneRow]:
        return [
            r for r in self.lanes if (r.pooled.verdict, r.pooled.basis) == ("unmasked", "counts")
        ]

    @property
    def is_clean(self) -> bool:
        """No name is contradicted, and none is unmasked."""
        is_doubted = any(alert.kind != "overbilled" for alert in self.alerts)
        return not (self.findings or is_doubted or self.unmasked_by_counts)

    @property
    def conversation_verdicts(self) -> Counter[str]:
        return Counter(row.pooled.verdict for row in self.conversations)


def summarise(totals: AuditTotals, examiner: Examiner) -> AuditReport:
    sessions = list(totals.sessions.values())
    conversations = list(_conversations(sessions, examiner.rules))
    lanes = _lanes(totals, examiner.rules)
    return AuditReport(
        sessions,
        _models(totals),
        _findings(sessions, examiner),
        outliers(sessions, examiner),
        conversations,
        lanes,
        [*_lane_alerts(lanes), *_conversation_alerts(conversations, lanes)],
        totals.counting.wants_tokenizers,
    )


def _conversations(sessions: list[SessionTotals], rules: Rules) -> Iterator[ConversationRow]:
    """Most have no counts and are judged just as many others are, so those share one verdict."""
    alike: dict[object, Pooled] = {}
    for session in sessions:
        for name, evidence in session.conversations.items():
            if evidence.measured:
                pooled = evidence.pooled(rules)
            elif (key := (evidence.claims, *evidence.unmeasured.items())) in alike:
                pooled = alike[key]
            else:
                pooled = alike[key] = evidence.pooled(rules)
            yield ConversationRow(session, name, pooled)


def _lanes(totals: AuditTotals, rules: Rules) -> list[LaneRow]:
    rows = (
        LaneRow(own.lane, own.name, *own.judged(rules), own.overbilled)
        for own in totals.lanes.values()
    )
    return sorted(rows, key=lambda row: (-row.pooled.replies, row.lane, row.name))


def _lane_alerts(lanes: list[LaneRow]) -> Iterator[Alert]:
    for row in lanes:
        headline, timeline = f"{row.name}, through {row.lane}", row.timeline
        if timeline.warns:
            yield Alert(timeline.pattern, headline, [timeline.sentence])
        elif row.pooled.verdict == "suspect" and not row.rests_on_probe:
            yield Alert("suspect", headline, [row.pooled.sentence])
        if row.probe and row.probe.finding:
            yield Alert("probe", headline, [row.probe.sentence])
        if over := row.overbilled:
            bill = (
                f"{over.responses:,} of its responses {'was' if over.responses == 1 else 'were'} "
                f"billed {over.billed:,} output tokens, for text that can hold {over.most:,}."
            )
            yield Alert("overbilled", headline, [bill, _BILL_CAVEAT], over.file, over.line)


def _conversation_alerts(rows: list[ConversationRow], lanes: list[LaneRow]) -> Iterator[Alert]:
    """One for each name whose conversations are suspect, unless its lane's has said so."""
    told = {row.name for row in lanes if row.pooled.verdict == "suspect"}
    suspect = defaultdict(list)
    for row in rows:
        if row.pooled.verdict == "suspect" and row.name not in told:
            suspect[row.name].append(row)
    for name, (first, *others) in suspect.items():
        headline = f"{name}, in {len(others) + 1:,} conversation{'s' if others else ''}"
        yield Alert("suspect", headline, [first.pooled.sentence], first.session.file)


def _models(totals: AuditTotals) -> list[ModelRow]:
    rows: dict[str, ModelRow] = {}
    for session in totals.sessions.values():
        for name in session.models:
            forms = [form for form in _FORMS if form in totals.reasoning.get(name, ())]
            row = rows.setdefault(name, ModelRow(name, forms))
            if session.subagent:
                row.subagents += 1
            else:
                row.sessions += 1
        for (name, judged), tally in session.tallies.items():
            rows[name].verdicts[judged.verdict] += tally.count
            if judged.family:
                rows[name].families[judged.family] += tally.count
            if judged.host:
                rows[name].hosts[judged.host] += tally.count
    return sorted(rows.values(), key=lambda row: (-row.responses, row.name))


def _findings(sessions: list[SessionTotals], examiner: Examiner) -> list[Finding]:
    groups: dict[object, list[tuple[SessionTotals, str, Judgement, Tally]]] = defaultdict(list)
    for session in sessions:
        for (name, judged), tally in session.tallies.items():
            if judged.verdict in ("mismatch", "unmasked"):
                key = judged.verdict, name, judged.family, judged.contradicted
                groups[key].append((session, name, judged, tally))
    findings = [_finding(group, examiner) for group in groups.values()]
    return sorted(findings, key=lambda found: (found.verdict, -found.responses, found.claimed))


def _finding(
    group: list[tuple[SessionTotals, str, Judgement, Tally]], examiner: Examiner
) -> Finding:
    _, name, first, _ = group[0]
    signed = sorted({judged.signed_as for _, _, judged, _ in group if judged.signed_as})
    finding = Finding(
        first.verdict, name, first.contradicted, first.family or "", ", ".join(signed)
    )
    for session, _, judged, tally in group:
        finding.responses += tally.count
        finding.sessions[session.id] = session
        finding.hosts.update(filter(None, [judged.host]))
        for words in judged.evidence:
            finding.evidence.setdefault(words, Tally(tally.file, tally.line)).count += tally.count
    family = examiner.rules.families.get(finding.family)
    if not signed:
        general = "Which of that family's models it was cannot be told."
        finding.cannot_tell.append((family and family.cannot_tell) or general)
    if not finding.hosts:
        finding.cannot_tell.append("Nothing shows who served it.")
    return finding
