"""How often the fingerprints are right, on recorded exchanges. See docs/fingerprints.md."""

import argparse
import gzip
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchmarks import pooled_accuracy
from benchmarks.pooled_accuracy import BIG_THREE, Figures, Recorded
from byline.audit.run import Audit
from byline.core.config.home import Home
from byline.llm.fingerprints import Examiner, Judgement, counts
from byline.llm.fingerprints.rules import built_in
from byline.llm.fingerprints.tokenizers import Tokenizer, catalog, how_to_install, load_tokenizers
from byline.llm.fingerprints.wire_samples import sample_of_bodies

Json = dict[str, Any]

OWN_APIS = {"openai", "azure", "codex", "anthropic", "google", "vertex"}
OTHER_NAMES = {"openai": "claude-opus-4-8", "anthropic": "gemini-2.5-pro", "google": "gpt-5.5"}
# The answer key: the maker that an honest provider's name for the model gives.
MAKERS = {
    "openai": r"gpt|^(openai/)?o\d|computer-use",
    "anthropic": "claude",
    "google": "gem(ini|ma)",
    "deepseek": "deepseek",
    "mistral": "tral",
    "moonshot": "kimi",
    "xai": "grok",
    "meta": "llama",
    "qwen": "qwen",
    "zai": "glm",
    "amazon": "nova-",
    "minimax": "minimax",
}
_NAME_KEYS = ("model", "models", "fallbacks")
_NAME = re.compile(r'("model(?:Version)?": ?")[^"]*')


def renamed(exchange: Json, name: str) -> Json:
    """With no address, headers or answer key, and another name for the model, or none."""
    body = _NAME.sub(rf"\g<1>{name}", exchange["body"])
    request = {key: value for key, value in exchange["request"].items() if key not in _NAME_KEYS}
    kept = {key: exchange[key] for key in ("id", "status")}
    return kept | {"body": body, "url": "", "request": request | {"model": name}}


def audited(exchanges: Iterable[Json]) -> list[Json]:
    rows: list[Json] = []
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(exchange) + "\n" for exchange in exchanges)
        file.flush()
        Audit(Examiner(built_in()), {}, lambda _: None, rows.append).read(Path(file.name))
    return rows


def maker_of(name: str | None) -> str:
    found = (maker for maker, pattern in MAKERS.items() if re.search(pattern, (name or "").lower()))
    return next(found, "another")


def _judgement(row: Json) -> Judgement:
    return Judgement(row["verdict"], row["family"], row["host"], tuple(row["evidence"]))


def _signal_figures(
    replies: list[Json], unchanged: list[Json], hidden_rows: list[Json]
) -> tuple[Counter[tuple[str, str]], Figures]:
    """By signals alone: the confusion table, and the figures."""
    makers = [maker_of(row["claimed"]) for row in unchanged]
    hidden = [row["family"] for row in hidden_rows]
    direct = [n for n, reply in enumerate(replies) if reply["provider"] in OWN_APIS]
    resold = [n for n, maker in enumerate(makers) if maker in BIG_THREE and n not in direct]
    relabelled = audited(renamed(replies[n], OTHER_NAMES[makers[n]]) for n in direct)
    table = Counter(
        (maker + ", resold" * (n in resold), family or "inconclusive")
        for n, (maker, family) in enumerate(zip(makers, hidden, strict=True))
    )
    wrong = sum(family not in (None, maker) for maker, family in zip(makers, hidden, strict=True))
    return table, {
        "right": (sum(hidden[n] == makers[n] for n in direct), len(direct)),
        "right, resold": (sum(hidden[n] == makers[n] for n in resold), len(resold)),
        "wrong": (wrong, len(replies)),
        "caught": (sum(row["verdict"] == "mismatch" for row in relabelled), len(direct)),
        "accused": (sum(row["verdict"] == "mismatch" for row in unchanged), len(replies)),
    }


def measure(
    exchanges: list[Json], tokenizers: Mapping[str, Tokenizer]
) -> tuple[Counter[tuple[str, str]], Figures, list[Recorded]]:
    """The confusion table and figures of signals alone, and the replies as pooling sees them."""
    replies = [exchange for exchange in exchanges if exchange["status"] == 200]
    masked = [renamed(reply, "") for reply in replies]
    unchanged, hidden = audited(replies), audited(masked)
    # Recordings repeat their texts.
    cached = {name: replace(it, count=cache(it.count)) for name, it in tokenizers.items()}
    recorded = []
    for reply, bare, known, row in zip(replies, masked, unchanged, hidden, strict=True):
        body = bare["body"]
        events = [line[5:] for line in body.split("\n") if line.startswith("data:")]
        bodies = [json.loads(it) for it in events or [body] if it.strip() != "[DONE]"]
        sample = sample_of_bodies(bodies, bare["request"])
        recorded.append(
            Recorded(
                cassette=reply["id"].rpartition("#")[0],
                provider=reply["provider"],
                name=known["claimed"] or "",
                maker=maker_of(known["claimed"]),
                resold=reply["provider"] not in OWN_APIS,
                hidden=_judgement(row),
                unchanged=_judgement(known),
                measurement=counts.measure(sample, cached),
            )
        )
    return *_signal_figures(replies, unchanged, hidden), recorded


def _print(title: str, figures: Figures) -> None:
    print(f"\n{title}")
    for name, (count, total) in figures.items():
        print(f"  {name}: {count} of {total} ({count / max(total, 1):.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of exchanges, as *.jsonl.gz")
    parser.add_argument("--fit", action="store_true", help="rewrite constants.toml, from all")
    options = parser.parse_args()
    tokenizers = load_tokenizers(Home.locate().cache)
    if tokenizers.keys() != catalog().tokenizers.keys():
        parser.exit(1, how_to_install() + "\n")
    files = sorted(options.folder.glob("*.jsonl.gz"))
    lines = (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    table, figures, recorded = measure([json.loads(line) for line in lines], tokenizers)
    if options.fit:
        pooled_accuracy.write_constants(recorded)
        return
    columns = sorted({found for _, found in table}, key=[*MAKERS, "inconclusive"].index)
    print(f"| Made by | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for maker in sorted({maker for maker, _ in table}):
        print(f"| {maker} | {' | '.join(str(table[maker, c] or '') for c in columns)} |")
    _print("Signals alone", figures)
    for title, figures in pooled_accuracy.report(recorded):
        _print(title, figures)


if __name__ == "__main__":
    main()
