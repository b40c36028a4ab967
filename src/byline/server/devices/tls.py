"""A server's TLS context that follows its certificate's renewals."""

import logging
import ssl
from collections.abc import Callable
from pathlib import Path

from cryptography import x509

from byline.core.errors import BylineError, UsageError, describe

Files = tuple[Path, Path]  # The certificate's and the key's, which may be the same.

_log = logging.getLogger(__name__)


def renewing_context(files: Callable[[], Files]) -> ssl.SSLContext:
    """Each handshake looks for newer files. Half a renewal leaves the old certificate in use."""
    first = current = _context(files())
    loaded = _stamps(files())

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _: object) -> None:
        nonlocal current, loaded
        try:
            if (stamps := _stamps(paths := files())) != loaded:
                loaded = stamps
                current = _context(paths)
        except (BylineError, OSError) as error:
            _log.warning("The earlier certificate stays in use. %s", describe(error))
        connection.context = current

    first.sni_callback = choose  # It is called also when the client names no host.
    return first


def host_in(certificate: Path) -> str | None:
    """The first that it is for, leaving out wildcards."""
    try:
        extensions = x509.load_pem_x509_certificate(certificate.read_bytes()).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ValueError, x509.ExtensionNotFound):
        return None
    found = [*names.get_values_for_type(x509.DNSName), *names.get_values_for_type(x509.IPAddress)]
    return next((str(it).lower() for it in found if "*" not in str(it)), None)


def _context(files: Files) -> ssl.SSLContext:
    certificate, key = files

    def no_password() -> str:  # OpenSSL would otherwise wait for one at the terminal.
        raise UsageError(f"{key} has a passphrase. Byline needs a key without one.")

    for path in files:
        if not path.is_file():
            raise UsageError(f"There is no file {path}.")
        path.open("rb").close()  # OpenSSL's own error names no file.
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, no_password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise UsageError(f"{key} is not the key of {certificate}.") from None
        raise UsageError(
            f"{certificate} must hold a certificate, and {key} its key, both as PEM text."
        ) from None
    return context


def _stamps(files: Files) -> list[tuple[int, int]]:
    return [(it.st_ino, it.st_ctime_ns) for it in map(Path.stat, files)]
