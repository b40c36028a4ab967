"""Times each page, with 100,000 receipts and a conversation of 1,000 messages.

.venv/bin/python -m benchmarks.page_speed
"""

import json
import tempfile
import time
import urllib.request
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.agent_speed import MODEL, Bench, Upstream, steps
from benchmarks.proxy_rig import KEY, byline
from byline.core.config import Home
from tests.interfaces.web.scene import fill_ledger

RECEIPTS, ROUNDS = 100_000, 5
MODELS = [MODEL, "anthropic/claude-opus-4-8", "gemini/gemini-3.6-flash", "local/default"]
CONTROL = ("models", "routes", "tokens", "budgets", "schedules", "memory")


def paths(session: str, receipt: str) -> list[str]:
    ledgers = ("", "?days=365", "?problems=1", f"?model={MODEL}&client=laptop", "?client=nobody")
    views = ("", "?before=500", "/files", "/files?path=1.txt", "/preview", "/seen?path=1.txt")
    return [
        *("/", "/welcome", "/search", "/search?q=read", f"/receipts/{receipt}", "/control"),
        *(f"/c/{session}{view}" for view in views),
        *(f"/ledger{query}" for query in ledgers),
        *(f"/control/{name}" for name in CONTROL),
    ]


def timed(url: str, token: str) -> float:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, headers={"authorization": f"Bearer {token}"})
    began = time.perf_counter()
    with direct.open(request) as response:
        response.read()
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, closing(Upstream()) as upstream:
        upstream.key = KEY
        bench = Bench(Path(scratch).resolve(), upstream)
        home = Home(bench.homes["daemon"], Path(scratch))
        fill_ledger(home, MODELS, RECEIPTS)
        with bench.daemon() as url:
            steps(bench, (1000,))
            last = json.loads(byline(home.root, "receipts", "--last", "1", "--json"))
            token = home.api_token.read_text().strip()
            for path in paths(last["session"], last["id"]):
                first, *rest = (timed(url + path, token) for _ in range(ROUNDS + 1))
                print(f"{median(rest):5.0f} ms, and {first:5.0f} the first time: {path}")
            print(f"The whole ledger as CSV: {timed(f'{url}/ledger.csv', token) / 1000:.1f} s")


if __name__ == "__main__":
    main()
