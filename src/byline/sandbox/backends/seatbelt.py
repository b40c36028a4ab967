"""Isolation on macOS. This has never been run there: the self-check decides whether it is used."""

import tempfile
from pathlib import Path

from byline.sandbox import process
from byline.sandbox.backends.base import (
    SYSTEM_PATH,
    ForegroundOnly,
    Network,
    NoNetwork,
    environment,
    toolbox_variables,
)
from byline.sandbox.boundary import Boundary
from byline.sandbox.network import Gate
from byline.sandbox.process import CommandLimits, Outcome

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.hostname" "kern.version" "kern.argmax" "kern.usrstack64"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* file-map-executable (literal "/") (subpath "/usr") (subpath "/bin")
  (subpath "/sbin") (subpath "/System/Library") (subpath "/System/Volumes/Preboot")
  (subpath "/Library/Developer") (subpath "/Applications/Xcode.app") (subpath "/opt/homebrew")
  (subpath "/private/var/db/dyld") (subpath "/private/var/db/timezone")
  (subpath "/private/var/select") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""


class Seatbelt(ForegroundOnly):
    """The back end that runs each command under macOS's sandbox-exec."""

    name = "seatbelt"

    def network(self, gate: Gate | None) -> Network:
        return NoNetwork(gate, "Under Seatbelt, commands have no network.")

    async def run(
        self,
        command: str,
        boundary: Boundary,
        limits: CommandLimits,
        network: Network | None = None,
    ) -> Outcome:
        with tempfile.TemporaryDirectory(prefix="byline-", ignore_cleanup_errors=True) as folder:
            scratch = Path(folder).resolve()
            env = environment(boundary, scratch, f"/opt/homebrew/bin:{SYSTEM_PATH}") | {
                "TMPDIR": str(boundary.tmp.point if boundary.tmp else scratch)
            }
            env |= toolbox_variables(boundary)
            argv = [
                "/usr/bin/sandbox-exec",
                *arguments(boundary, scratch),
                *process.shell(command, limits),
            ]
            return await process.run(argv, boundary.workspace, env, limits)


def arguments(boundary: Boundary, scratch: Path) -> list[str]:
    """Later rules win. Paths go in as parameters, so that none can be read as a rule."""
    workspace = boundary.workspace
    read_only = (workspace,) if boundary.is_read_only else boundary.read_only
    mounts = (*boundary.mounts, *boundary.toolchains.mounts)
    writable = "allow file-read* file-write* file-map-executable"
    protected = (*boundary.read_only, *boundary.hidden)
    parents = sorted({p for path in protected for p in path.parents if p.is_relative_to(workspace)})
    rules = [
        *(("allow file-read* file-map-executable", "subpath", path) for path in mounts),
        *((writable, "subpath", path) for path in (workspace, scratch)),
        *(("deny file-write-unlink", "literal", path) for path in parents),
        *(("deny file-write*", "subpath", path) for path in read_only),
        *(("deny file-read-data", "subpath", path) for path in boundary.toolchains.blanked),
        *(("deny file-read* file-write*", "subpath", path) for path in boundary.hidden),
        *((writable, "subpath", folder.source) for folder in boundary.scratch),
    ]
    if boundary.toolbox:  # It is in the cache, which is hidden.
        rules.append(("allow file-read* file-map-executable", "subpath", boundary.toolbox))
    lines = [f'({action} ({match} (param "P{n}")))' for n, (action, match, _) in enumerate(rules)]
    values = [f"-DP{n}={path}" for n, (_, _, path) in enumerate(rules)]
    return ["-p", _BASE + "\n".join(lines), *values]
