"""Times the virtual machine beside bubblewrap: the first command, and commands once it is warm.

.venv/bin/python -m benchmarks.vm_speed
"""

import asyncio
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from byline.core.sandbox_kind import SandboxKind
from byline.sandbox.backends.discovery import find_backend
from byline.sandbox.backends.vm import disks
from byline.sandbox.backends.vm.image import GuestImage
from byline.sandbox.boundary import Boundary
from byline.sandbox.process import CommandLimits
from byline.sandbox.workspace import Sandbox
from tests.support import ROOT

CACHE = Path(os.environ.get("BYLINE_TEST_CACHE") or ROOT / ".tools/test-cache")
LIMITS = CommandLimits(seconds=60, memory_mb=4096, output=4000)
BOOTS = 5
WARM = {"true": 50, "echo hi >note; cat note": 50, "python3 -c pass": 10, "grep -r x files": 5}


async def timed(sandbox: Sandbox, command: str) -> float:
    began = time.perf_counter()
    outcome = await sandbox.run(command, LIMITS)
    assert outcome.status == 0, outcome
    return (time.perf_counter() - began) * 1000


def report(kind: str, what: str, times: list[float]) -> None:
    spread = f"{min(times):.0f} to {max(times):.0f}, n={len(times)}"
    print(f"{kind:11}{what:26}{median(times):7.0f} ms  ({spread})", flush=True)


async def measure(kind: SandboxKind, workspace: Path) -> None:
    boundary = Boundary(workspace)
    finding = await find_backend(kind, boundary, CACHE, print)
    if finding.backend is None:
        raise SystemExit(finding.problem)
    firsts = []
    for number in range(1, BOOTS + 1):
        network = finding.backend.network(None)
        sandbox = Sandbox(boundary, finding.backend, network, print)
        try:
            firsts.append(await timed(sandbox, "true"))
            for command, rounds in WARM.items() if number == BOOTS else ():
                report(kind, command, [await timed(sandbox, command) for _ in range(rounds)])
        finally:
            await network.close()
    report(kind, "a session's first command", firsts)


async def main() -> None:
    print(f"Load before: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder).resolve()
        (workspace / "files").mkdir()
        for number in range(1000):
            (workspace / "files" / str(number)).write_text("x\n")
        await measure("bubblewrap", workspace)
        await measure("vm", workspace)
        await disks.erase(GuestImage(CACHE).disks, workspace)


if __name__ == "__main__":
    asyncio.run(main())
