"""What an isolation back end provides."""

import os
import socket
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from byline.core.errors import BylineError
from byline.sandbox import process
from byline.sandbox.boundary import Boundary
from byline.sandbox.network import Gate
from byline.sandbox.process import CommandLimits, Outcome, Process

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_INSTALLED_PROGRAMS = (".local/bin", ".cargo/bin", "go/bin", ".bun/bin")


class Network(Protocol):
    """What one session's commands share: a localhost, and the gate as the only way out."""

    @property
    def gate(self) -> Gate | None: ...

    @property
    def problem(self) -> str | None:
        """Why commands go without it, once that is known."""

    async def forward(self, port: int) -> str:
        """A URL on the host that leads to `port` of the commands' localhost."""

    async def connect(self, port: int) -> socket.socket:
        """A connection to `port` of the commands' localhost. Raises OSError if nothing listens."""

    def listening(self) -> set[int]:
        """The ports on which commands listen, where that can be told."""

    async def close(self) -> None: ...


class Backend(Protocol):
    """A way to run commands in isolation."""

    @property
    def name(self) -> str: ...

    def network(self, gate: Gate | None) -> Network:
        """Starts nothing until a command needs it. With no gate, there is no way out."""

    async def run(
        self,
        command: str,
        boundary: Boundary,
        limits: CommandLimits,
        network: Network | None = None,
    ) -> Outcome: ...

    async def start(
        self, command: str, boundary: Boundary, limits: CommandLimits, network: Network | None
    ) -> Process:
        """Runs a command in the background, with no limit on its time."""


def environment(boundary: Boundary, home: Path | str, path: str = SYSTEM_PATH) -> dict[str, str]:
    """A command's whole environment. Nothing is inherited, so no key can be."""
    env, installed = {"LANG": "C.UTF-8", "TERM": "dumb", "PAGER": "cat"}, []
    env["GIT_EDITOR"] = "true"  # Or `git rebase --continue` fails for want of a terminal.
    if boundary.home:
        home = boundary.home.point
        installed = [home / name for name in _INSTALLED_PROGRAMS]
        env |= {
            "NPM_CONFIG_PREFIX": str(home / ".local"),
            "PIP_BREAK_SYSTEM_PACKAGES": "1",  # They are read-only, so pip installs in the home.
            # Looking for updates would ask the user about a host that the work does not need.
            "NPM_CONFIG_UPDATE_NOTIFIER": "false",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_ROOT_USER_ACTION": "ignore",
            "UV_LINK_MODE": "copy",  # No hard link can join the home and the workspace.
        }
    if boundary.git_mounts:  # The workspace is a mount, at whose edge git would stop looking.
        env["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
    env["HOME"] = str(home)
    found = boundary.toolchains
    folders = [*installed, *boundary.programs, *found.first_on_path, path, *found.last_on_path]
    env |= {"PATH": os.pathsep.join(map(str, folders)), **dict(found.variables)}
    for number, (key, value) in enumerate(boundary.git_settings):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env | {"GIT_CONFIG_COUNT": str(len(boundary.git_settings))}


def toolbox_variables(boundary: Boundary, point: str | None = None) -> dict[str, str]:
    """`point` is where commands see the toolbox, if that is not its own path."""
    is_installed = boundary.toolbox and boundary.toolbox.exists()
    return {"PYTHONPATH": point or str(boundary.toolbox)} if is_installed else {}


class NoNetwork(Struct, frozen=True):
    """The network of a back end that cannot provide one."""

    gate: Gate | None
    problem: str

    def listening(self) -> set[int]:
        return set()

    async def forward(self, port: int) -> str:
        raise BylineError(self.problem)

    async def connect(self, port: int) -> socket.socket:
        raise ConnectionRefusedError

    async def close(self) -> None:
        pass


class ForegroundOnly:
    """A base for back ends that could not end a background process if Byline were killed."""

    async def start(
        self, command: str, boundary: Boundary, limits: CommandLimits, network: Network | None
    ) -> Process:
        raise BylineError("Background processes need the bubblewrap sandbox, or a virtual machine.")


class Unconfined(ForegroundOnly):
    """No isolation at all: only the limits and the clean environment hold."""

    name = "none"

    def network(self, gate: Gate | None) -> Network:
        return NoNetwork(
            gate, "With no sandbox, commands use this machine's own network and ports."
        )

    async def run(
        self,
        command: str,
        boundary: Boundary,
        limits: CommandLimits,
        network: Network | None = None,
    ) -> Outcome:
        if network and network.gate is None:
            raise BylineError("With no sandbox, a command cannot be kept off the network.")
        if boundary.is_read_only:
            raise BylineError(
                "With no sandbox, plan mode cannot keep a command from changing files, so none "
                "runs. Use the tools that read and search."
            )
        env = environment(boundary, Path.home(), os.environ.get("PATH", SYSTEM_PATH))
        env |= toolbox_variables(boundary)
        return await process.run(process.shell(command, limits), boundary.workspace, env, limits)
