import ssl
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from byline.core.config.devices import DeviceSettings, checked_devices
from byline.core.config.shape import WrongSetting
from byline.core.errors import UsageError
from byline.server.devices import authority as module
from byline.server.devices.authority import Authority
from byline.server.devices.tls import host_in, renewing_context


def handshake(context, authority, host):
    """Gives the serial number of the certificate that OpenSSL accepted."""
    trusting = ssl.create_default_context(cadata=authority.public_bytes)
    trusting.verify_flags |= ssl.VERIFY_X509_STRICT
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(down, up, server_hostname=host)
    for side in (client, context.wrap_bio(up, down, server_side=True)) * 3:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return client.getpeercert()["serialNumber"]


def issue(authority, host, folder, encryption=None):
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    files = folder / "certificate.pem", folder / "key.pem"
    files[0].write_bytes(authority.issue(key, host).public_bytes(pem))
    encryption = encryption or serialization.NoEncryption()
    files[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption))
    return files


@pytest.mark.parametrize("host", ["192.168.1.20", "fd00::2", "desk.local"])
def test_the_authoritys_key_is_good_for_no_other_host(tmp_path, host):
    authority = Authority(tmp_path, host)
    assert Authority(tmp_path, host).fingerprint == authority.fingerprint
    files = issue(authority, host, tmp_path)
    assert host_in(files[0]) == host
    assert handshake(renewing_context(lambda: files), authority, host)
    for other in ("bank.example", "192.168.1.1", "fd00::1"):
        issue(authority, other, tmp_path)
        with pytest.raises(ssl.SSLCertVerificationError, match="subtree violation"):
            handshake(renewing_context(lambda: files), authority, other)


def test_a_renewal_is_taken_up_once_it_is_whole(tmp_path):
    authority = Authority(tmp_path, host := "192.168.1.20")
    files = issue(authority, host, tmp_path)
    first = handshake(context := renewing_context(lambda: files), authority, host)
    (renewed := tmp_path / "renewed").mkdir()
    certificate, key = issue(authority, host, renewed)
    certificate.replace(files[0])
    assert handshake(context, authority, host) == first
    key.replace(files[1])
    assert handshake(context, authority, host) != first


def test_bylines_own_certificate_is_renewed_before_it_ends(tmp_path, monkeypatch):
    authority = Authority(tmp_path, "desk.local")
    with monkeypatch.context() as earlier:
        earlier.setattr(module, "_SERVER_LIFE", timedelta(days=20))
        ending = authority.server_file().read_bytes()
    assert ending != authority.server_file().read_bytes() == authority.server_file().read_bytes()


def test_unusable_files_are_refused_by_name(tmp_path):
    authority = Authority(tmp_path, "desk.local")
    locking = serialization.BestAvailableEncryption(b"word")
    certificate, key = issue(authority, "desk.local", tmp_path, locking)
    for files, words in (
        ((certificate, key), "has a passphrase"),
        ((certificate, authority.server_file()), "is not the key of"),
        ((key, key), "must hold a certificate"),
        ((certificate, tmp_path / "none"), "There is no file"),
    ):
        with pytest.raises(UsageError, match=words):
            renewing_context(lambda files=files: files)


def test_settings_are_tidied_and_plain_http_is_refused():
    for given in ("Desk.Example.org", "https://desk.example.org:443/"):
        tidied = checked_devices(DeviceSettings(address=given), Path())
        assert tidied.address == "https://desk.example.org"
    for fields, words in (
        ({"listen": "http://0.0.0.0:80"}, "Leave out http://"),
        ({"listen": "0.0.0.0:99999"}, "must be an IP address"),
        ({"address": "http://desk.local"}, "cannot be plain HTTP"),
        ({"address": "https://desk.local/byline"}, "no path"),
        ({"address": "https://a b"}, "must be like"),
        ({"address": "https://127.0.0.1:7468"}, "other devices can reach"),
        ({"certificate": "a.pem"}, "needs `listen`"),
    ):
        with pytest.raises(WrongSetting, match=words):
            checked_devices(DeviceSettings(**fields), Path())
