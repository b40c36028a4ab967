import asyncio

import pytest

from byline.agent.proxy_client import ProxyClient
from byline.core.config.remote import Remote
from byline.core.errors import BylineError
from tests.sandbox.network.rig import certificate, hello, rig  # noqa: F401


async def test_a_remote_proxys_bad_certificate_is_named_as_the_cause(rig, tmp_path):  # noqa: F811
    remote = Remote(f"https://127.0.0.1:{await rig.serve(hello, tls=True)}", "token")
    client = ProxyClient(lambda: asyncio.sleep(0, remote), tmp_path / "log")
    with pytest.raises(BylineError, match=r"certificate of the proxy at 127.0.0.1 was refused: \w"):
        await client.models("anthropic")
    assert not rig.requests
