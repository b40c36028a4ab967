"""How a local connector is started: with the user's files and network, but not Byline's."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from byline.agent.mcp.entries import ServerConfig
from byline.core.system.files import expand
from byline.sandbox.backends.bubblewrap import protections

# In a user namespace of its own making, a server could shed the mounts that pin folders.
_ISOLATION = (
    "--unshare-all", "--share-net", "--unshare-user", "--disable-userns", "--cap-drop", "ALL",
    "--die-with-parent", "--new-session",
)  # fmt: skip
_INHERITED = (
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "LC_CTYPE", "TZ",
    "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
)  # fmt: skip
# Sockets of services that would run a command outside the sandbox.
_SERVICE_SOCKETS = (
    "/run/user/{uid}", "/run/dbus", "/run/systemd/private", "/run/docker.sock",
    "/var/run/docker.sock", "/run/containerd", "/run/podman", "~/.docker/run", "~/.docker/desktop",
    "/tmp/tmux-{uid}", "/run/screen",
)  # fmt: skip


@dataclass(frozen=True)
class ConnectorSandbox:
    """The sandbox in which a local connector runs."""

    program: str | None  # bubblewrap, or None to run unconfined.
    workspace: Path
    hidden: tuple[Path, ...]
    read_only: tuple[Path, ...]
    masks: frozenset[object] = frozenset()  # When these change, a server is started afresh.


def inherited(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in _INHERITED if name in environ}


def launch(
    entry: ServerConfig, sandbox: ConnectorSandbox
) -> tuple[list[str], dict[str, str], Path]:
    """The command line, the environment and the working folder."""
    command = [os.path.expanduser(entry.command[0]), *entry.command[1:]]
    # `npx`, `python -m` and the like look in the working folder first, so by default that is not
    # one where the agent could plant code.
    folder = sandbox.workspace / expand(entry.cwd) if entry.cwd else Path.home()
    path = (it for it in os.get_exec_path() if not _agent_can_write(it, sandbox))
    env = inherited(os.environ) | {"PATH": os.pathsep.join(path)} | entry.env
    if sandbox.program is None:
        return command, env, folder
    sockets = [expand(path.format(uid=os.getuid())) for path in _SERVICE_SOCKETS]
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        sockets.append(Path(runtime))
        # fnm reaches Node by a link in that folder.
        env["PATH"] = os.pathsep.join(
            os.path.realpath(path) if path.startswith(runtime) else path
            for path in os.get_exec_path(env)
        )
    hidden, read_only = (
        _real([*sandbox.hidden, *sockets]),
        _real([*sandbox.read_only, Path("/sys")]),
    )
    options = [
        ("--bind", "/", "/"),
        *protections(Path("/"), hidden, read_only),
        ("--proc", "/proc", "--dev", "/dev", "--chdir", str(folder)),
        # bwrap gets the environment too, which keeps secrets off its command line. These alone
        # would load code into it while it is still outside.
        *(("--setenv", name, env.pop(name)) for name in list(env) if name.startswith("LD_")),
    ]
    words = [word for option in options for word in option]
    return [sandbox.program, *_ISOLATION, *words, "--", *command], env, Path("/")


def _agent_can_write(folder: str, sandbox: ConnectorSandbox) -> bool:
    real = Path(folder).resolve()
    return real.is_relative_to(sandbox.workspace) and not any(
        map(real.is_relative_to, sandbox.read_only)
    )


def _real(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(path.resolve() for path in paths if os.path.exists(path)))
