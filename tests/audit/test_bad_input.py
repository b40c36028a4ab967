import bz2
import gzip
import io
import json
import os
import random
import re
import tarfile
import zipfile

import pytest

from byline.audit import sources
from tests.audit.samples import agent_logs, claude_code, lines
from tests.audit.unknown_formats import FORMATS
from tests.recordings import exchanges

RECORDS = [claude_code(cwd="/café"), claude_code("gpt-5.5")]
LOG = lines(*RECORDS)
VERDICTS = ["consistent", "mismatch"]


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(data, name="../../log.jsonl"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def skipped(found):
    return [(skip.what, skip.line) for skip in found.notes.skips]


FORMS = {
    "bom": LOG.encode("utf-8-sig"),
    "crlf": LOG.replace("\n", "\r\n"),
    "cr": LOG.replace("\n", "\r"),
    "utf-16": LOG.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": LOG.encode("utf-16-be"),
    "windows-1252": LOG.replace("\\u00e9", "é").encode("cp1252"),
    "half a surrogate pair": LOG.replace("what-the", "\\ud83d"),
    "NaN": LOG.replace("null", "NaN"),
    "blank lines": "\n \n" + LOG.replace("\n", "\n\n"),
    "no last line end": LOG.strip(),
    "a list": json.dumps(RECORDS),
    "pretty": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "gzip": gzip.compress(LOG.encode()),
    "bzip2": bz2.compress(LOG.encode()),
    "tar": tarred(LOG.encode()),
    "nested": zipped(inner=tarred(zipped(log=gzip.compress(LOG.encode("utf-16"))))),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_file_just_works(audit, workspace, form):
    rows, found = audit(FORMS[form])
    assert ([row["verdict"] for row in rows], skipped(found)) == (VERDICTS, [])
    assert os.listdir(workspace) == ["log"]


def test_what_is_skipped_is_counted_and_named(audit):
    odd = lines({"type": "novelty"}, [1], claude_code(message={"model": 7}))
    rows, found = audit(LOG[30:50] + "\n" + odd + LOG + LOG[:99])
    assert [(row["line"], row["verdict"]) for row in rows] == [(5, "consistent"), (6, "mismatch")]
    assert [(skip.what, skip.line, skip.count) for skip in found.notes.skips] == [
        ("a line that is torn, or is not JSON", 1, 2),
        ("a record of an unknown type (novelty)", 2, 1),
        ("a record of an unknown shape", 3, 2),
    ]


def test_unrelated_files_stop_nothing(audit, workspace):
    for name, data in {
        "empty": b"",
        "noise": random.Random(0).randbytes(9000),
        "zip": b"PK\3\4",
    }.items():
        (workspace / name).write_bytes(data)
    (workspace / "db").write_bytes(b"SQLite format 3\0" + b"x" * 999)
    (workspace / "deep.json").write_text("[" * 100_000)
    (workspace / "loop").symlink_to(workspace)
    (workspace / "dangling").symlink_to("nowhere")
    os.mkfifo(workspace / "pipe")
    (workspace / "log").write_text(LOG)
    rows, found = audit(workspace)
    assert ([row["verdict"] for row in rows], len(found.notes.skips)) == (VERDICTS, 8)


@pytest.mark.parametrize("pack", [gzip.compress, tarred])
def test_a_cut_archive_gives_what_it_still_holds(audit, pack):
    whole = pack(lines(*(claude_code() for _ in range(400))).encode())
    rows, found = audit(whole[: len(whole) // 2])
    assert 100 < len(rows) < 200
    assert ("the rest of it, since it is cut short", None) in skipped(found)


@pytest.mark.slow
def test_an_archive_has_a_limit(audit, monkeypatch):
    monkeypatch.setattr(sources, "MOST_UNPACKED", 2**20)
    rows, found = audit(zipped(first=LOG, bomb=LOG + "\n" * 2**23, last=lines(claude_code())))
    assert len(rows) == 2
    assert "it unpacks to over" in str(skipped(found))


@pytest.mark.slow
def test_no_wrong_type_in_any_format_stops_an_audit(audit):
    folder, chance = agent_logs(), random.Random(0)
    names = ("claude-code/agentlogs/subagent.jsonl", "codex/agentlogs-crud.jsonl")
    names += ("pi/agentlogs-crud.jsonl", "opencode/agentlogs-crud.json", "gemini-cli/pomodoro.json")
    samples = [(folder / name).read_text() for name in names]
    samples += [f if isinstance(f, str) else json.dumps(f) for f in FORMATS.values()]
    for dialect in ("chat", "responses", "messages", "gemini"):
        reply = next(e for e in exchanges(dialect) if e["status"] == 200 and not e["stream"])
        samples += [reply["body"], json.dumps(reply)]
    wrong = ["null", "[]", "[1]", "{}", '{"a": 1}', "7", "1e99", "true", '""', '"\\u0000"']
    read = 0
    for sample in samples * 60:
        for _ in range(4):
            spans = [f.span(1) for f in re.finditer(r'": ?("[^"\\]*"|\d+|\{[^{}]*\})', sample)]
            start, end = chance.choice(spans or [(0, 0)])
            sample = sample[:start] + chance.choice(wrong) + sample[end:]
        read += bool(audit(sample)[0])
    assert read > len(samples) * 30
