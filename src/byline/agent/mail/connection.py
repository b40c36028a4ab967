"""Signed-in IMAP and SMTP connections. The libraries block, so they run in threads."""

import asyncio
import base64
import imaplib
import smtplib
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, ParamSpec, TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from byline.agent.mail.account import Account
from byline.core.config.mail_providers import PROVIDERS
from byline.core.errors import BylineError, describe
from byline.core.hosts import is_loopback
from byline.core.text import duration, visible

P = ParamSpec("P")
T = TypeVar("T")

_WAITS_IN_A_STEP = 10  # A server that sends a byte now and then never meets the socket's timeout.
_LONGEST_LINE = 32 * 2**20  # One line holds the numbers of all that a search found.


class LoginRefused(BylineError):
    """The server did not take the password or the token."""


class Connection:
    """A socket that the gate made, and the library's client on it."""

    client: Any = None

    def __init__(self, account: Account, protocol: str, raw: socket.socket, secret: str) -> None:
        self.account, self.server = account, account.server(protocol)
        self._protocol, self._secret = protocol, secret
        self._socket, self._handle = raw, raw.dup()  # TLS takes the first one over.
        raw.settimeout(account.settings.timeout)

    async def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Whatever the server does wrong becomes a `BylineError`."""
        seconds = self.account.settings.timeout
        try:
            async with asyncio.timeout(seconds * _WAITS_IN_A_STEP):
                return await asyncio.to_thread(work, *args, **kwargs)
        except ssl.SSLCertVerificationError as error:
            problem = (
                f"has a certificate that cannot be trusted ({error.verify_message}). For a server "
                f"of your own, set ca_file under [mail.{self.account.name}]"
            )
        except smtplib.SMTPResponseException as error:
            problem = f"answered {self.reply(error.smtp_code, error.smtp_error)}"
        except (OSError, imaplib.IMAP4.error) as error:
            if isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError):
                problem = f"did not answer in {duration(seconds)}"
            else:
                problem = f"failed: {self._scrubbed(str(error))}"
        except (ValueError, LookupError, TypeError, AssertionError, RecursionError):
            problem = "gave an answer that cannot be read"  # As imapclient's parser reports it.
        raise BylineError(f"The mail server {self.server} {problem}.")

    def reply(self, code: int, words: bytes | str) -> str:
        """An SMTP server's reply, fit to be shown."""
        text = words.decode(errors="replace") if isinstance(words, bytes) else words
        return f"{code} {self._scrubbed(text)}"

    def sign_in(self) -> None:
        try:
            self._sign_in_imap() if self._protocol == "imap" else self._sign_in_smtp()
        except (LoginError, smtplib.SMTPAuthenticationError) as error:
            if isinstance(error.__context__, imaplib.IMAP4.abort):
                raise error.__context__ from None  # The connection broke, whatever the password.
            provider = PROVIDERS.get(self.account.settings.provider or "")
            advice = f"{provider.advice} " if provider and not self.account.uses_oauth else ""
            variable = self.account.settings.password_env
            advice += f"Check {variable}." if variable else self.account.sign_in_advice
            raise LoginRefused(
                f"The mail server {self.server} refused the login of {self.account.name}. {advice}"
            ) from None

    def close(self) -> None:
        """It also ends a thread that is still waiting. IMAP's CLOSE would expunge."""
        with suppress(OSError):
            self._handle.shutdown(socket.SHUT_RDWR)
        self._handle.close()
        self._socket.close()

    def _sign_in_imap(self) -> None:
        self.client = client = _ImapClient(self.server.host, self._opened())
        client.normalise_times = False
        if self._needs_starttls(client.has_capability("STARTTLS")):
            client.starttls(self._tls())
        self._socket = client.socket()
        user = self.account.user
        if self.account.uses_oauth:
            answers = iter([self._xoauth2()])  # A refusal is a challenge, to be answered emptily.
            client.sasl_login("XOAUTH2", lambda _: next(answers, b""))
        elif (user + self._secret).isascii() and self._secret.isprintable():
            client.login(user, self._secret)
        else:
            client.plain_login(user, self._secret)

    def _sign_in_smtp(self) -> None:
        self.client = client = _SmtpClient(self.server.host, self._opened())
        client.ehlo_or_helo_if_needed()
        if self._needs_starttls(client.has_extn("starttls")):
            client.starttls(context=self._tls())
            client.ehlo_or_helo_if_needed()
        self._socket = client.sock or self._socket
        user, secret = self.account.user.encode(), self._secret.encode()
        offered = client.esmtp_features.get("auth", "").upper().split()
        # smtplib's own login takes only ASCII.
        if self.account.uses_oauth:
            client.authenticate("XOAUTH2", self._xoauth2(), b"")
        elif "PLAIN" in offered:
            client.authenticate("PLAIN", b"\0".join([b"", user, secret]))
        elif offered:
            client.authenticate("LOGIN", user, secret)

    def _opened(self) -> socket.socket:
        if self.server.implicit_tls:
            self._socket = self._tls().wrap_socket(self._socket, server_hostname=self.server.host)
        return self._socket

    def _needs_starttls(self, is_offered: bool) -> bool:
        if self.server.implicit_tls:
            return False
        if not is_offered and not is_loopback(self.server.host):
            raise BylineError(f"{self.server} offers no encryption, so it was sent no password.")
        return is_offered

    def _tls(self) -> ssl.SSLContext:
        file = self.account.settings.ca_file
        try:
            return ssl.create_default_context(cafile=file)
        except OSError as error:
            raise BylineError(f"The ca_file {file} cannot be used: {describe(error)}.") from None

    def _xoauth2(self) -> bytes:
        return f"user={self.account.user}\1auth=Bearer {self._secret}\1\1".encode()

    def _scrubbed(self, text: str) -> str:
        return visible(" ".join(text.replace(self._secret, "[secret]").split())[:300].rstrip("."))


@asynccontextmanager
async def connected(account: Account, protocol: str) -> AsyncIterator[Connection]:
    secret = await account.secret()
    try:
        connection = await _signed_in(account, protocol, secret)
    except LoginRefused:
        if not account.uses_oauth:
            raise
        # A token can be withdrawn before its time.
        connection = await _signed_in(account, protocol, await account.secret(refused=secret))
    try:
        yield connection
    finally:
        connection.close()


async def _signed_in(account: Account, protocol: str, secret: str) -> Connection:
    host, port, _ = account.server(protocol)
    raw = await account.link.gate([(host, port)]).connect(host, port)
    connection = Connection(account, protocol, raw, secret)
    try:
        await connection.run(connection.sign_in)
    except BaseException:
        connection.close()
        raise
    return connection


class _Imap(imaplib.IMAP4):
    def __init__(self, host: str, opened: socket.socket) -> None:
        self._opened = opened
        super().__init__(host)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        return self._opened

    def readline(self) -> bytes:
        line = self.file.readline(_LONGEST_LINE)
        return line if isinstance(line, bytes) else line.encode()


class _ImapClient(IMAPClient):  # type: ignore[misc]
    def __init__(self, host: str, opened: socket.socket) -> None:
        self._opened = opened
        super().__init__(host, ssl=False, timeout=opened.gettimeout())
        self._imap.debug = 0  # It would log the password.

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return _Imap(self.host, self._opened)


class _SmtpClient(smtplib.SMTP):
    def __init__(self, host: str, opened: socket.socket) -> None:
        self._opened = opened
        super().__init__(host, local_hostname="[127.0.0.1]")  # Recipients would see a real name.

    def _get_socket(self, *_: object) -> socket.socket:
        return self._opened

    def authenticate(self, mechanism: str, *answers: bytes) -> None:
        code, words = self.docmd("AUTH", mechanism)
        for answer in answers:
            if code == 334:
                code, words = self.docmd(base64.b64encode(answer).decode())
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, words)
