"""How fast `byline audit` reads, and in how much memory. See docs/performance.md."""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.proxy_rig import BYLINE, environment

_ID = re.compile(rb'("(?:msg_01|toolu_01|req_01|call_))[A-Za-z0-9]{6}')
_SESSION = re.compile(rb'"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-)')
# Copies of a response count once, and some agents' are known by their times.
_TIME = re.compile(rb'("timestamp": ?"[^".]+\.\d+|"created": ?\d{9})(?:(Z")|\d{4})')
_FILLER = re.compile(rb'"(Lorem ipsum[^"\\]{20,})"')
_CODE = rb"    if (value := table.get(\"name\")) is None:\n        return fallback(table)\n"


def write_logs(samples: list[Path], folder: Path, size: int, text: int) -> tuple[int, int]:
    """Copies of real logs, each with ids of its own. Returns their bytes and their lines."""
    longer = b'"' + _CODE * (text // len(_CODE)) + b'"'
    logs = [_FILLER.sub(lambda f: longer if text else f[0], path.read_bytes()) for path in samples]
    written = lines = copy = 0
    while written < size:
        copy += 1
        (folder / str(copy)).mkdir()
        for number, log in enumerate(logs):
            own = _SESSION.sub(b'"%08x' % (copy * 100 + number), _ID.sub(rb"\g<1>%06d" % copy, log))
            own = _TIME.sub(rb"\g<1>%04d\2" % (copy % 10_000), own)
            written += (folder / f"{copy}/{number}{samples[number].suffix}").write_bytes(own)
            lines += own.count(b"\n")
    return written, lines


def run(folder: Path, *options: str) -> tuple[float, float]:
    """Seconds, start-up included, and the peak memory in megabytes."""
    began = time.monotonic()
    process = subprocess.Popen(
        [*BYLINE, "audit", str(folder), *options],
        env=environment(folder),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, {0}),
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"byline audit {folder} ended with status {status >> 8}")
    return time.monotonic() - began, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="a folder of agents' logs")
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    samples = [p for p in sorted(options.samples.glob("*/**/*.json*")) if ".meta." not in p.name]
    print("| Logs | Bytes to a line | Output | MB a second | Peak memory |\n|---|---|---|---|---|")
    for name, text in (("With text of ordinary length", 1500), ("With their text cut short", 0)):
        with tempfile.TemporaryDirectory() as folder:
            size, lines = write_logs(samples, Path(folder), options.megabytes * 10**6, text)
            for output in ((), ("--jsonl",)):
                seconds, memory = run(Path(folder), *output)
                print(
                    f"| {name} | {size // lines:,} | {' '.join(output) or 'Report'} "
                    f"| {size / 1e6 / seconds:.0f} | {memory:.0f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
