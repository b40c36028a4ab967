"""How often the fingerprints are right, on recorded exchanges. See docs/fingerprints.md."""

import argparse
import gzip
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from byline.audit.run import Audit
from byline.llm.fingerprints import Examiner
from byline.llm.fingerprints.rules import built_in

Json = dict[str, Any]

BIG_THREE = ("openai", "anthropic", "google")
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
}
_NAME = re.compile(r'("model(?:Version)?": ?")[^"]*')


def renamed(exchange: Json, name: str) -> Json:
    """With no address, headers or answer key, and another name for the model, or none."""
    body = _NAME.sub(rf"\g<1>{name}", exchange["body"])
    return {"id": exchange["id"], "status": exchange["status"], "body": body, "url": ""} | {
        "request": {"model": name}
    }


def audited(exchanges: Iterable[Json]) -> list[Json]:
    rows: list[Json] = []
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(exchange) + "\n" for exchange in exchanges)
        file.flush()
        Audit(Examiner(built_in()), {}, lambda _: None, rows.append).read(Path(file.name))
    return rows


def measure(exchanges: list[Json]) -> tuple[Counter[tuple[str, str]], dict[str, tuple[int, int]]]:
    """Returns the confusion table, and for each figure a count and what it is out of."""
    replies = [exchange for exchange in exchanges if exchange["status"] == 200]
    unchanged = audited(replies)
    makers = [
        next((maker for maker, name in MAKERS.items() if re.search(name, claimed)), "another")
        for claimed in ((row["claimed"] or "").lower() for row in unchanged)
    ]
    hidden = [row["family"] for row in audited(renamed(reply, "") for reply in replies)]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of exchanges, as *.jsonl.gz")
    files = sorted(parser.parse_args().folder.glob("*.jsonl.gz"))
    lines = (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    table, figures = measure([json.loads(line) for line in lines])
    columns = sorted({found for _, found in table}, key=[*MAKERS, "inconclusive"].index)
    print(f"| Made by | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for maker in sorted({maker for maker, _ in table}):
        print(f"| {maker} | {' | '.join(str(table[maker, c] or '') for c in columns)} |")
    for name, (count, total) in figures.items():
        print(f"{name}: {count} of {total} ({count / total:.1%})")


if __name__ == "__main__":
    main()
