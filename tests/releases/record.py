"""Records a release, for every later one to be tested against.

    .venv/bin/python -m tests.releases.record CHECKOUT

CHECKOUT is a clean checkout of the release. The new folder is named after its commit. Commit it,
and never edit it or record it again.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.releases import recording, scenario
from tests.releases.differences import fields_of
from tests.releases.installation import Installation

# Every Python that `byline serve` starts imports this, so the proxy's routes are listed too.
_LIST_ROUTES = """\
from aiohttp import web

freeze = web.Application.freeze

def list_routes(app):
    with open({listing!r}, "a") as listing:
        for route in app.router.routes():
            print(route.method, route.resource.canonical, file=listing)
    freeze(app)

web.Application.freeze = list_routes
"""
_API_OR_PROXY = re.compile(r" /(api/|v1/|healthz|metrics)")
# For Byline's own processes; aiohttp's HEAD for each GET; and routes that match anything.
_NOT_OFFERED = re.compile(r" /v1/agent/| /api/environment$|^HEAD (?!/healthz)|^\* | /static$")


def list_commands(python):
    script = recording.HERE / "list_commands.py"
    return json.loads(subprocess.check_output([python, "-P", script]))


def record(checkout, scratch):
    release = _git(checkout, "rev-parse", "--short=7", "HEAD")
    if _git(checkout, "status", "--porcelain"):
        sys.exit(f"{checkout} has changes, so it is not {release}.")
    if release in recording.RELEASES:
        sys.exit(f"{release} is recorded already.")
    subprocess.run([checkout / "scripts" / "byline", "--version"], check=True)  # It installs.
    python, cache = checkout / ".venv" / "bin" / "python", checkout / ".tools" / "test-cache"
    (recording.HERE / release).mkdir(exist_ok=True)
    with Installation(python, scratch, cache) as byline:
        facts = scenario.fill_home(byline)
        recording.save_home(byline, release)
        recording.save(byline, release, "facts.json", facts)
        recording.save(byline, release, "stored.json", scenario.read_home(byline, facts))

        commands, routes = list_commands(python), _list_routes(byline)
        page_routes = [it for it in routes if not _API_OR_PROXY.search(it)]
        # This drops those that are only on the proxy's Unix socket.
        page_routes = scenario.use_the_rest(byline, facts, page_routes)
        _require_all_was_used(byline.outputs, commands, routes)
        fields = {name: fields_of(byline.outputs[name]) for name in sorted(byline.outputs)}
        interface = {"commands": commands, "page_routes": page_routes, "fields": fields}
        recording.save(byline, release, "interface.json", interface)
    for path in (recording.HERE / release).iterdir():
        for local in (scratch, checkout, Path.home()):
            assert f"{local}" not in path.read_text("utf-8"), f"{path} names {local}"
    print(f"Recorded {recording.HERE / release}.")


def _list_routes(byline):
    (hook := byline.root / "hook").mkdir()
    listing = hook / "routes.txt"
    (hook / "sitecustomize.py").write_text(_LIST_ROUTES.format(listing=str(listing)))
    byline.env["PYTHONPATH"] = str(hook)
    with byline.serving() as server:
        server.request("GET /healthz")
    del byline.env["PYTHONPATH"]
    routes = {re.sub(r"\{\w+\}", "{}", line) for line in listing.read_text().splitlines()}
    assert {"GET /", "GET /api/sessions", "POST /v1/messages"} <= routes
    return sorted(it for it in routes if not _NOT_OFFERED.search(it))


def _require_all_was_used(outputs, commands, routes):
    # Less a route's status, if that is a success, and whatever follows a command's --json.
    used = {re.sub(r" 2\d\d$|(?<=--json) .*", "", name) for name, got in outputs.items() if got}
    wanted = {it for it in routes if _API_OR_PROXY.search(it)}
    for name, command in commands.items():
        flags = (flag for option in command["options"] for flag in option["flags"])
        wanted |= {f"{name} {flag}" for flag in flags if flag.startswith("--json")}
    if unused := sorted(wanted - used):
        sys.exit(f"scenario.py must get an answer from each of: {', '.join(unused)}")


def _git(checkout, *arguments):
    return subprocess.check_output(["git", "-C", checkout, *arguments], text=True).strip()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        record(Path(sys.argv[1]).resolve(), Path(folder).resolve())
