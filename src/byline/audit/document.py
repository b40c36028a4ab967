"""The report as one JSON document, for `--json`. See docs/audit.md."""

import msgspec

from byline.audit.report import Finding, LaneRow, ModelRow
from byline.audit.survey import Survey
from byline.llm.fingerprints.pooling import Pooled
from byline.llm.providers.wire import Json


def document(survey: Survey) -> Json:
    report = survey.report
    return {
        "responses": report.responses,
        "files": dict(survey.notes.files),
        "models": [_model(row) for row in report.models],
        "findings": [_finding(finding) for finding in report.findings],
        "lanes": [_lane(row) for row in report.lanes],
        "conversations": [
            {"session": row.session.id, "file": row.session.file, "claimed": row.name}
            | _pooled(row.pooled)
            for row in report.conversations
        ],
        "outliers": [{"session": o.session.id, "reasons": o.reasons} for o in report.outliers],
        "skipped": [
            {"file": skip.file, "line": skip.line, "what": skip.what, "count": skip.count}
            for skip in survey.notes.skips
        ],
    }


def _model(row: ModelRow) -> Json:
    counts = {name: dict(getattr(row, name)) for name in ("verdicts", "families", "hosts")}
    return {"claimed": row.name, "responses": row.responses, **counts}


def _finding(finding: Finding) -> Json:
    return {
        "verdict": finding.verdict,
        "claimed": finding.claimed,
        "family": finding.family,
        "responses": finding.responses,
        "sessions": list(finding.sessions),
        "evidence": list(finding.evidence),
    }


def _lane(row: LaneRow) -> Json:
    return {
        "lane": row.lane,
        "claimed": row.name,
        **_pooled(row.pooled),
        "timeline": msgspec.to_builtins(row.timeline) | {"warns": row.timeline.warns},
        "probe": row.probe and row.probe.sentence,
    }


def _pooled(pooled: Pooled) -> Json:
    return {
        "verdict": pooled.verdict,
        "family": pooled.family,
        "basis": pooled.basis,
        "sentence": pooled.sentence,
        "responses": pooled.replies,
        "overbilled": pooled.overbilled,
    }
