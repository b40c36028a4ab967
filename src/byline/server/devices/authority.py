"""Byline's own certificate authority, which can vouch for one host and no other."""

import hashlib
import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from byline.core.errors import BylineError
from byline.core.system.files import write_private

_AUTHORITY_LIFE = timedelta(days=3650)
_SERVER_LIFE = timedelta(days=365)  # Apple's devices refuse much longer ones.
_RENEWED_BEFORE = timedelta(days=30)

_Key = ec.EllipticCurvePrivateKey


class Authority:
    """One is kept for each host, so a laptop that comes home again is still trusted there."""

    def __init__(self, folder: Path, host: str) -> None:
        self._host, label = host, hashlib.sha256(host.encode()).hexdigest()[:16]
        folder.mkdir(mode=0o700, exist_ok=True)
        own_file = folder / f"authority-{label}.pem"
        self._server_file = folder / f"server-{label}.pem"
        if not own_file.exists():
            self._server_file.unlink(missing_ok=True)
            key = ec.generate_private_key(ec.SECP256R1())
            _save(own_file, key, _authority_certificate(key, host))
        self._key, self.certificate = _load(own_file)

    @property
    def fingerprint(self) -> str:
        """SHA-256, as phones show it."""
        return self.certificate.fingerprint(hashes.SHA256()).hex(" ").upper()

    @property
    def public_bytes(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.DER)

    def server_file(self) -> Path:
        """The server's key and certificate, renewed if need be."""
        path, soon = self._server_file, datetime.now(UTC) + _RENEWED_BEFORE
        if not path.exists() or _load(path)[1].not_valid_after_utc < soon:
            key = ec.generate_private_key(ec.SECP256R1())
            _save(path, key, self.issue(key, self._host))
        return path

    def issue(self, key: _Key, host: str) -> x509.Certificate:
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            _builder(key, _named("Byline"), _SERVER_LIFE)
            .issuer_name(self.certificate.subject)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([_general_name(host)]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self._key, hashes.SHA256())
        )


def _authority_certificate(key: _Key, host: str) -> x509.Certificate:
    name = _named(f"Byline at {host}"[:64])
    usage = x509.KeyUsage(
        digital_signature=False, content_commitment=False, key_encipherment=False,
        data_encipherment=False, key_agreement=False, key_cert_sign=True, crl_sign=True,
        encipher_only=False, decipher_only=False,
    )  # fmt: skip
    return (
        _builder(key, name, _AUTHORITY_LIFE)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(_constraints(host), critical=True)
        .sign(key, hashes.SHA256())
    )


def _constraints(host: str) -> x509.NameConstraints:
    """A kind of name that is not mentioned would be free, so both kinds always are."""
    if isinstance(name := _general_name(host), x509.DNSName):
        everywhere = [x509.IPAddress(ipaddress.ip_network(it)) for it in ("0.0.0.0/0", "::/0")]
        return x509.NameConstraints([name], everywhere)
    only = x509.IPAddress(ipaddress.ip_network(host))
    return x509.NameConstraints([only, x509.DNSName("invalid")], None)


def _builder(key: _Key, subject: x509.Name, life: timedelta) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(days=1)  # A phone's clock may be behind.
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + life)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _save(path: Path, key: _Key, certificate: x509.Certificate) -> None:
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_private(path, secret + certificate.public_bytes(pem))


def _load(path: Path) -> tuple[_Key, x509.Certificate]:
    data = path.read_bytes()
    try:
        key = serialization.load_pem_private_key(data, None)
        if isinstance(key, _Key):
            return key, x509.load_pem_x509_certificate(data)
    except ValueError:
        pass
    raise BylineError(f"{path} is damaged. Delete it, and Byline makes another.")
