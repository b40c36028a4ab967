"""The script that Playwright runs in place of Chromium, and that confines it.

Chromium sees the system's programs, its own folder and a folder for downloads: no workspace, no
home and no network but the namespace that it is given.
"""

import json
import os
import re
import shlex
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from byline.sandbox.backends.bubblewrap import system_mounts
from byline.sandbox.backends.environment import certificate_bundles
from byline.sandbox.browser.program import Chromium

# Unlike commands, it may make user namespaces and is never root: its own sandbox needs both.
_ISOLATION = (
    "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL",
    "--die-with-parent", "--new-session", "--hostname", "sandbox",
)  # fmt: skip
_POLICY_FOLDERS = ("/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing")
_POLICIES = {
    "AlwaysOpenPdfExternally": True,  # The viewer has no text to read, so a PDF is a download.
    "AutofillAddressEnabled": False,
    "AutofillCreditCardEnabled": False,
    "BrowserSignin": 0,
    "ComponentUpdatesEnabled": False,
    "DnsOverHttpsMode": "off",
    "MetricsReportingEnabled": False,
    "NetworkPredictionOptions": 2,  # No connection before a page asks for something.
    "PasswordManagerEnabled": False,
    "SafeBrowsingProtectionLevel": 0,  # It would tell Google of the pages that are visited.
    "TranslateEnabled": False,
    "URLBlocklist": ["file://*", "view-source:*"],
}
# Even with no window, Chromium loads two pages for its address bar, which doubles the work of
# starting. It heeds only the last --disable-features, so these are added to Playwright's own.
_WITHOUT_ADDRESS_BAR_POPUPS = """\
for word; do
    shift
    case $word in --disable-features=*) word=$word,WebUIOmniboxPopup,WebUIOmniboxAimPopup ;; esac
    set -- "$@" "$word"
done
"""
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----")


class Launcher:
    """The files of one browser, in an empty folder that no tool can reach."""

    def __init__(self, folder: Path) -> None:
        self.script, self.downloads = folder / "chromium", folder / "downloads"
        self._policies, self._pid = folder / "policies.json", folder / "pid"
        self._process: int | None = None

    def write(self, chromium: Chromium, bwrap: str, nsenter: Sequence[str]) -> None:
        if not nsenter:  # --share-net would then share the host's network.
            raise ValueError("Chromium needs a network namespace.")
        self.downloads.mkdir(exist_ok=True)
        self._policies.write_text(json.dumps(_POLICIES | {"CACertificates": _authorities()}))
        variables = {"HOME": "/tmp", "LANG": "C.UTF-8", **chromium.environment}
        variables["PATH"] = "/usr/bin:/bin"
        if zone := os.environ.get("TZ"):
            variables["TZ"] = zone
        argv = [*nsenter, bwrap, *_ISOLATION, "--share-net", "--clearenv"]
        argv += [word for mount in self._mounts(chromium) for word in mount]
        argv += [word for pair in variables.items() for word in ("--setenv", *pair)]
        argv += ["--chdir", "/", "--", str(chromium.program)]
        self.script.write_text(
            f"#!/bin/sh\necho $$ >{shlex.quote(str(self._pid))}\n{_WITHOUT_ADDRESS_BAR_POPUPS}"
            f'exec {shlex.join(argv)} "$@"\n'
        )
        self.script.chmod(0o700)

    def started(self) -> None:
        """Holds on to the process, whose number another could have by the time of `kill`."""
        self._process = os.pidfd_open(int(self._pid.read_text()))

    def kill(self) -> None:
        """Ends every process of the browser, however stuck."""
        process, self._process = self._process, None
        if process is not None:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(process, signal.SIGKILL)
            os.close(process)

    def _mounts(self, chromium: Chromium) -> Iterator[tuple[str, ...]]:
        yield from system_mounts()
        yield "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp"
        yield "--ro-bind", str(chromium.folder), str(chromium.folder)
        yield "--bind", str(self.downloads), str(self.downloads)
        for folder in _POLICY_FOLDERS:
            yield "--ro-bind", str(self._policies), f"{folder}/policies/managed/byline.json"


def _authorities() -> list[str]:
    """Chromium has its own list, which lacks any that the user's company has added."""
    bundles = certificate_bundles()
    text = bundles[0].read_text(errors="replace") if bundles else ""
    return ["".join(body.split()) for body in _CERTIFICATE.findall(text)]
