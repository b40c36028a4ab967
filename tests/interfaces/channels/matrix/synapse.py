"""Synapse on loopback. It is under the AGPL, so it is a separate program, for tests only."""

import json
import os
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx2

from byline.core.system.files import locked
from tests.support import eventually, unavailable

REQUIREMENTS = Path(__file__).with_name("synapse-requirements.txt")
PASSWORD = "a-long-matrix-password"
UPLOAD_LIMIT = 2**20
_OFTEN = {"per_second": 1000, "burst_count": 1000}


class Synapse:
    def __init__(self, url):
        self.url = url

    def register(self, name):
        """Returns the id of a new user, whose password is PASSWORD."""
        body = {
            "username": f"{name}-{uuid.uuid4().hex[:6]}",
            "password": PASSWORD,
            "auth": {"type": "m.login.dummy"},
            "inhibit_login": True,
        }
        url = f"{self.url}/_matrix/client/v3/register"
        reply = httpx2.post(url, json=body, trust_env=False, verify=False, timeout=60)
        return reply.raise_for_status().json()["user_id"]


@contextmanager
def running(cache, folder):
    python, prepared = _install(cache)
    shutil.copytree(prepared, folder, dirs_exist_ok=True)
    with _serving(python, folder) as server:
        yield server


def _install(cache):
    """Returns its Python, and a folder with the tables made, which is most of a first start."""
    folder = cache / "synapse"
    folder.mkdir(parents=True, exist_ok=True)
    python, prepared, stamp = folder / "env/bin/python", folder / "prepared", folder / "installed"
    with locked(folder / "lock"):
        if not stamp.exists() or stamp.read_text() != REQUIREMENTS.read_text():
            uv = os.environ.get("BYLINE_TEST_UV") or unavailable("scripts/test installs Synapse")
            shutil.rmtree(folder / "env", ignore_errors=True)
            shutil.rmtree(prepared, ignore_errors=True)
            _run(uv, "venv", "--quiet", "--python", sys.executable, folder / "env")
            _run(uv, "pip", "install", "--quiet", "--python", python, "-r", REQUIREMENTS)
            prepared.mkdir()
            scripts, config = python.parent, _configure(prepared, 1)
            _run(scripts / "generate_signing_key", "-o", prepared / "signing.key")
            update = scripts / "update_synapse_database"
            _run(update, "--database-config", config, "--run-background-updates")
            stamp.write_text(REQUIREMENTS.read_text())
    return python, prepared


@contextmanager
def _serving(python, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [python, "-m", "synapse.app.homeserver", "-c", _configure(folder, port)]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log)

    def is_listening():
        assert process.poll() is None, (folder / "log").read_text()[-2000:]
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(is_listening)
        yield Synapse(f"http://127.0.0.1:{port}")
    finally:
        process.kill()
        process.wait()


def _configure(folder, port):
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
    settings = {
        "server_name": "localhost",
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "database": {"name": "sqlite3", "args": {"database": str(folder / "homeserver.db")}},
        "signing_key_path": str(folder / "signing.key"),
        "media_store_path": str(folder / "media"),
        "macaroon_secret_key": "for tests",
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "presence": {"enabled": False},
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "max_upload_size": UPLOAD_LIMIT,
        "rc_message": _OFTEN,
        "rc_registration": _OFTEN,
        "rc_room_creation": _OFTEN,
        "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _OFTEN),
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _OFTEN),
        "rc_joins": {"local": _OFTEN},
    }
    (folder / "homeserver.yaml").write_text(json.dumps(settings))
    return folder / "homeserver.yaml"


def _run(*command):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        unavailable(f"Synapse could not be installed: {done.stderr[-800:]}")
