"""Fresh copies of real coding agents, with a Node of their own, kept among the tests' downloads.

npm/package-lock.json pins what they depend on too. After a change to npm/package.json, run
`npm install --package-lock-only --omit-lockfile-registry-resolved` in that folder. An optional
package that could not be had is left with no version, on which `npm ci` fails once it can be: give
it its version, `os` and `cpu`.
"""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from byline.core.system.files import locked
from tests.conda import fetch
from tests.support import unavailable

NODE = "nodejs 24.*"
PINS = Path(__file__).with_name("npm")
QUIET_CODEX = (
    "-c",
    "check_for_update_on_startup=false",
    "-c",
    "analytics.enabled=false",
    "-c",
    "features.plugins=false",
    "-c",
    "features.apps=false",
)
OFFLINE = {
    "PI_OFFLINE": "1",
    "PI_TELEMETRY": "0",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "DO_NOT_TRACK": "1",
    "npm_config_offline": "true",
}


def install(cache, pins=PINS, name="clients"):
    """Returns the folders that hold their programs."""
    node, folder = fetch(cache / "clients" / "conda", NODE), cache / name
    folder.mkdir(exist_ok=True)
    programs = [folder / "node_modules" / ".bin", node / "bin"]
    stamp = folder / "installed"
    wanted = f"{NODE} {hashlib.sha256((pins / 'package-lock.json').read_bytes()).hexdigest()}"
    with locked(folder / "lock"):
        if stamp.exists() and stamp.read_text() == wanted:
            return programs
        shutil.copytree(pins, folder, dirs_exist_ok=True)
        done = subprocess.run(
            ["npm", "ci", "--no-audit", "--no-fund", "--no-update-notifier"],
            cwd=folder,
            env=os.environ | {"PATH": f"{programs[1]}{os.pathsep}{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            timeout=600,
        )
        if done.returncode:
            unavailable(f"The clients could not be installed: {done.stderr[-500:]}")
        stamp.write_text(wanted)
    return programs
