import asyncio
import gc
import os
import re
from pathlib import Path

import pytest

from byline.core.config import Home
from byline.core.errors import BylineError
from byline.interfaces.cli.models.tokenizers import fetch_node
from byline.llm.fingerprints.tokenizer_fetch import fetch_tokenizers
from byline.llm.fingerprints.tokenizers import load_tokenizers
from byline.sandbox.backends.discovery import find_backend
from byline.sandbox.boundary import Boundary
from tests.doubles import DOUBLES
from tests.forks import serving
from tests.server.running import Daemon
from tests.servers import Postgres
from tests.support import Byline, unavailable

INHERITED_SECRET = re.compile(
    r"(_KEY|_TOKEN|_BASE_URL|_API_BASE)$|^BYLINE_(?!TEST_)|^XDG_|^(HF|CODEX)_HOME$"
    r"|^((WAYLAND_)?DISPLAY|SWAYSOCK|(DBUS_SESSION|AT_SPI)_BUS_ADDRESS)$"
    r"|^(CLAUDE|PI|OPENCLAW)_\w+_DIR$"
    r"|^(PYENV_ROOT|GOROOT|BUN_INSTALL|(NVM|FNM|ASDF_DATA|MISE_DATA|UV_PYTHON_INSTALL)_DIR)$"
    r"|^((RUSTUP|CARGO|VOLTA)_HOME|CONDA_(PREFIX|EXE)|MAMBA_ROOT_PREFIX)$"
)
ALL_SLOW = re.compile(r"^pytestmark = (\[[^]]*)?pytest\.mark\.slow\b", re.MULTILINE)


def pytest_configure(config):
    config.addinivalue_line("markers", "fresh: starts each process as a new interpreter")
    config.addinivalue_line("markers", "vm: a sandbox test that runs in a virtual machine too")
    config.addinivalue_line("markers", "vm_only: a sandbox test of the virtual machine alone")
    config.addinivalue_line("markers", "bubblewrap_only: a sandbox test of bubblewrap alone")
    gc.set_threshold(20_000)  # As Byline's own processes do.


def pytest_ignore_collect(collection_path, config):
    """The quick run need not import what holds only slow tests, with the SDKs that those use."""
    if config.option.markexpr == "not slow":
        files = [collection_path]
        if collection_path.is_dir():
            files = list(collection_path.rglob("test_*.py"))
        if all(it.match("test_*.py") and ALL_SLOW.search(it.read_text("utf-8")) for it in files):
            return True
    return None


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()  # Importing makes millions of objects, and next to no garbage.
    try:
        return (yield)
    finally:
        gc.enable()


def pytest_collection_finish():
    gc.freeze()  # Searching the SDKs' classes for garbage took an eighth of a worker's time.


@pytest.fixture(scope="session", autouse=True)
def scratch_environment(tmp_path_factory):
    """No test sees the real home folder, or a real key."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if INHERITED_SECRET.search(name)]:
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
        # A first run must not look for the developer's own servers.
        patch.setenv("OLLAMA_HOST", "off")
        patch.setenv("BYLINE_LM_STUDIO_HOST", "off")
        patch.setenv("BYLINE_COUNT_TOKENS", "off")  # Most doubles make their counts up.
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("PYTHONWARNINGS", "error:The store was used on the event loop")
        yield


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """Downloads, which scripts/test keeps from run to run."""
    return Path(os.environ.get("BYLINE_TEST_CACHE") or tmp_path_factory.mktemp("cache")).resolve()


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items):
    """Loading the tokenizers takes five seconds and 750 MB, so only one worker does it."""
    for item in items:
        if "tokenizers" in item.fixturenames and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("tokenizers"))


@pytest.fixture(scope="session")
def tokenizers(cache):
    """All the real ones, fetched into `cache`."""
    try:
        fetch_tokenizers(cache, print, lambda: fetch_node(cache))
    except BylineError as error:
        unavailable(str(error))
    return load_tokenizers(cache)


@pytest.fixture(scope="session")
def backend(cache):
    finding = asyncio.run(find_backend("auto", Boundary(Path.cwd()), cache, print))
    return finding.backend or unavailable(finding.problem)


@pytest.fixture(scope="session")
def postgres(cache, tmp_path_factory):
    with Postgres(cache, tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(scope="session")
def fork_servers():
    with serving() as forks:
        yield forks


@pytest.fixture
def forks(request, fork_servers, monkeypatch):
    if request.node.get_closest_marker("fresh"):
        return None
    monkeypatch.setattr(asyncio, "create_subprocess_exec", fork_servers.create_subprocess_exec)
    return fork_servers


@pytest.fixture
def home(request, tmp_path, cache):
    (tmp_path / "home").mkdir(mode=0o700)
    home = Home(tmp_path / "home", cache)
    if getattr(request, "param", os.environ.get("BYLINE_TEST_STORE")) == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        home.config.write_text(f'database = "{url}"\n')
    return home


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def byline(home, workspace, backend, forks):
    runner = Byline(home, workspace, forks)
    yield runner
    runner.close()


@pytest.fixture
def lane(byline):
    """Starts a double, and gives Byline a lane to it with its key in the environment."""
    started = []

    def start(kind="anthropic", name=None, settings=""):
        double, name = DOUBLES[kind](), name or kind
        double.name = f"{name}/{double.models[0]}"
        double.variable = f"{name.upper()}_SECRET"
        byline.env[double.variable] = double.key
        byline.configure(
            f'[lanes.{name}]\nkind = "{kind}"\nbase_url = "{double.url}"\n'
            f'key_env = "{double.variable}"\n{settings}'
        )
        started.append(double)
        return double

    yield start
    for double in started:
        double.close()


@pytest.fixture
def daemon(byline):
    yield (made := Daemon(byline))
    if made.http:
        made.http.close()
    if made.http and made.process.poll() is None:
        made.process.terminate()
        log = made.process.communicate()[1]
        assert "Traceback" not in log, log


@pytest.fixture
def model(byline, lane):
    byline.configure('default = "anthropic/claude-opus-4-8"')
    return lane()
