"""The headers that keep a previewed site from reaching anything else. No I/O."""

import os
import re
from collections.abc import Sequence
from urllib.parse import quote

REPORTS = "/.byline/blocked"
SCRIPT = "/.byline/frame.js"
# Never allow-popups: a new tab could go to any address, and take what the site knows along.
SANDBOX = "allow-scripts allow-same-origin allow-forms allow-modals allow-downloads"

# Of a server's own headers. Others could loosen the policy, or have reports sent elsewhere.
_PASSED_ON = re.compile(
    r"content-(type|encoding|language|range|disposition)|accept-ranges|set-cookie|vary|retry-after"
    r"|(?!x-frame-options|x-dns-prefetch-control|x-content-type-options)(x|hx)-.*"
)
_OPENING = re.compile(
    rb"(?:\xef\xbb\xbf|\s|<!--.*?-->|<(?:!doctype|\?xml|html|head)(?:\s[^>]*)?>)*", re.I | re.S
)

# The site writes the reports, and an origin from one may go into a header. So nothing else passes.
_ORIGIN = re.compile(r"((?:http|ws)s?://([a-z0-9][a-z0-9.-]{0,252})(?::[0-9]{1,5})?)(?:[/?#].*)?")
_OWN_HOSTS = re.compile(r"127\.0\.0\.1|0\.0\.0\.0|(.*\.)?localhost\.?")


def origin_of(address: str) -> str | None:
    return found[1] if (found := _ORIGIN.fullmatch(address.lower())) else None


def may_allow(origin: str) -> bool:
    """Not a host that Byline's cookie is sent to, whatever the port."""
    found = _ORIGIN.fullmatch(origin)
    return bool(found and found[1] == origin and not _OWN_HOSTS.fullmatch(found[2]))


def headers(framer: str, allowed: Sequence[str]) -> dict[str, str]:
    origins = [origin for origin in allowed if may_allow(origin)]
    sources = " ".join(["'self' data: blob: 'unsafe-inline' 'unsafe-eval'", *origins])
    patterns = "".join(f' "{re.sub("^ws", "http", origin)}"' for origin in origins)
    return {
        "content-security-policy": (
            f"default-src {sources}; form-action 'self'; frame-ancestors 'self' {framer}; "
            f"sandbox {SANDBOX}; report-uri {REPORTS}"
        ),
        # For what that policy does not cover: WebRTC, and the lookups of `preconnect` and its kin.
        "connection-allowlist": f"(response-origin{patterns}); webrtc=block",
        "cross-origin-resource-policy": "cross-origin",
        "cross-origin-opener-policy": "unsafe-none",
        "referrer-policy": "no-referrer",  # Its host's name is its password.
    }


def is_passed_on(header: str) -> bool:
    return bool(_PASSED_ON.fullmatch(header.lower()))


def with_script(start: bytes) -> bytes:
    """The start of a page, with the script that tells Byline's page where the frame is."""
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16, which the tag would garble.
        return start
    at = found.end() if (found := _OPENING.match(start)) else 0
    return b'%s<script src="%s"></script>%s' % (start[:at], SCRIPT.encode(), start[at:])


def quoted(name: str) -> str:
    return quote(os.fsencode(name), safe="")
