"""Debian's Firefox ESR, unpacked among the tests' downloads and driven by WebDriver BiDi."""

import os
import shlex
import sys
from pathlib import Path

from byline.core.errors import BylineError
from byline.sandbox.packages import Packages, can_fetch
from tests.support import unavailable

# Playwright's own profile has updates, telemetry and safe browsing off.
QUIET = {
    "network.proxy.type": 0,
    "network.dns.disabled": True,  # Loopback's names need no look-up.
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,",
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "toolkit.telemetry.enabled": False,
}
# Without a screen it would pass for a phone, where Enter does not send.
MOUSE = {"ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6}


def launch(playwright, cache, folder):
    program, needs = _program(cache)
    command = [sys.executable, str(Path(__file__).with_name("bidi_relay.py")), str(program)]
    (script := folder / "firefox").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o700)
    # With this, Firefox itself refuses any connection that is not to loopback.
    offline = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=script,
        env=needs | offline | {"HOME": str(folder), "PATH": os.defpath},
        firefox_user_prefs=QUIET | MOUSE,
    )


def _program(cache):
    if found := os.environ.get("BYLINE_TEST_FIREFOX"):
        return found, {}
    advice = "Set BYLINE_TEST_FIREFOX to the path of one."
    if not can_fetch():
        unavailable(f"Firefox is fetched with apt-get, which is not here. {advice}")
    packages = Packages(cache, ["firefox-esr", "fonts-dejavu-core"])
    try:
        return packages.fetch(print) / "usr/lib/firefox-esr/firefox-esr", packages.environment()
    except BylineError as error:
        unavailable(f"Firefox could not be fetched ({error}). {advice}")
