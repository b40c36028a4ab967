import os
import subprocess
import sys

import certifi
import pytest

_COUNT = """
import ssl, sys
from byline.core.system.imports import import_aiohttp
import_aiohttp(for_https=sys.argv[1] == "True")
from aiohttp import connector
default, new = connector._SSL_CONTEXT_VERIFIED, ssl.create_default_context()
print(default.verify_mode.name, bool(default.get_ca_certs()), bool(new.get_ca_certs()))
"""


@pytest.mark.slow
@pytest.mark.parametrize("for_https", [True, False])
def test_aiohttp_still_verifies_and_other_contexts_still_get_certificates(for_https):
    env = os.environ | {"SSL_CERT_FILE": certifi.where()}
    said = subprocess.check_output([sys.executable, "-c", _COUNT, str(for_https)], env=env)
    assert said.decode().split() == ["CERT_REQUIRED", str(for_https), "True"]
