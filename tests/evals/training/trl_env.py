"""TRL and PyTorch, in an environment of their own among the tests' downloads."""

import os
import shutil
import subprocess
import sys

from byline.core.system.files import locked
from tests.support import ROOT, unavailable

REQUIREMENTS = ROOT / "examples" / "close_the_loop" / "requirements.txt"


def install(cache):
    """Returns its Python, and the variables that keep its downloads in the cache."""
    folder = cache / "trl"
    folder.mkdir(parents=True, exist_ok=True)
    python, stamp, wanted = (
        folder / "env/bin/python",
        folder / "installed",
        REQUIREMENTS.read_text(),
    )
    with locked(folder / "lock"):
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(folder / "env", ignore_errors=True)
            uv = os.environ.get("BYLINE_TEST_UV") or unavailable("TRL is installed by scripts/test")
            _run(uv, "venv", "--quiet", "--seed", "--python", sys.executable, folder / "env")
            # pip follows the machine's own settings, which may lead to a small build of PyTorch.
            torch = next(line for line in wanted.splitlines() if line.startswith("torch=="))
            _run(python, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps", torch)
            _run(uv, "pip", "install", "--quiet", "--python", python, "-r", REQUIREMENTS)
            stamp.write_text(wanted)
    return python, {
        "HF_HOME": str(folder / "hub"),
        "PYTHONDONTWRITEBYTECODE": "",
        "OMP_NUM_THREADS": "1",  # Several spin as they wait for each other on a busy machine.
    }


def _run(*command):
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        unavailable(f"TRL could not be installed: {done.stderr[-500:]}")
