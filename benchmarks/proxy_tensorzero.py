"""TensorZero's gateway for the speed benchmark, in an environment of its own.

It has no database and no analytics. It takes only Chat, so it gets that in every load, and
translates it to its own format and back.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.proxy_rig import Server, environment

VERSION = "2026.6.0"
MODEL = "tensorzero::model_name::bench"

_ROOT = Path(__file__).parents[1]
_CACHE = Path(os.environ.get("BYLINE_TEST_CACHE") or _ROOT / ".tools/test-cache")
_SETTINGS = """
[gateway]
disable_pseudonymous_usage_analytics = true
observability.enabled = false

[models.bench]
routing = ["first"]

[models.bench.providers.first]
type = "openai"
api_base = "{url}/v1"
model_name = "gpt-4o"
api_key_location = "env::LANE_KEY"
"""
_PROGRAM = """
import pathlib, signal, sys
from tensorzero.tensorzero import _start_http_gateway

gateway = _start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None,
    async_setup=False,
)
pathlib.Path(sys.argv[2]).write_text(gateway.base_url)
signal.pause()
"""


class TensorZero(Server):
    def __init__(self, folder: Path, upstream: str) -> None:
        folder.mkdir()
        settings, self._address = folder / "tensorzero.toml", folder / "address"
        settings.write_text(_SETTINGS.format(url=upstream))
        command = [str(_installed()), "-c", _PROGRAM, str(settings), str(self._address)]
        env = environment(folder) | {"TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS": "1"}
        super().__init__(command, env, 0, "", folder / "log")

    def _answers(self, probe: str) -> bool:
        """It picks its own port, and is listening by the time that it names it."""
        self.url = self._address.read_text().removesuffix("/v1") if self._address.exists() else ""
        return bool(self.url)


def _installed() -> Path:
    venv = _CACHE / f"tensorzero-{VERSION}"
    python, done = venv / "bin/python", venv / "installed"
    if not done.exists():
        if not (uv := shutil.which("uv") or shutil.which(_ROOT / ".tools/uv")):
            sys.exit("Installing TensorZero needs uv, which scripts/test fetches.")
        print(f"Installing TensorZero {VERSION} in {venv}", file=sys.stderr)
        subprocess.run([uv, "venv", "-q", "--clear", "--python", sys.executable, venv], check=True)
        package = f"tensorzero=={VERSION}"
        subprocess.run([uv, "pip", "install", "-q", "--python", python, package], check=True)
        done.touch()
    return python
