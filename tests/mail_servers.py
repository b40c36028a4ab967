"""Debian's Dovecot, aiosmtpd and a small OAuth provider, on the loopback interface."""

import base64
import hashlib
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import psutil
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from imapclient import IMAPClient

from benchmarks.proxy_rig import free_port
from byline.core.errors import BylineError
from byline.sandbox.packages import Packages
from tests.support import eventually, unavailable

PASSWORD = "correct-hörse-battery"

# Dovecot will not keep mail as root. In a user namespace, root can go by another number.
_NOT_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/run
libexec_dir = {folder}/l
log_path = {folder}/log
import_environment = TZ LD_LIBRARY_PATH
default_internal_user = {user}
default_login_user = {user}
default_internal_group = {group}
first_valid_uid = 1
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth.conf
}}
passdb {{
  driver = static
  mechanisms = plain
  args = password={password}
}}
userdb {{
  driver = static
  args = home={folder}/users/%n
}}
namespace inbox {{
  inbox = yes
  mailbox "Sent Items" {{
    auto = create
    special_use = \\Sent
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Certificates:
    def __init__(self, folder):
        authority = trustme.CA()
        self.ca_file, self.server = folder / "ca.pem", authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(self.ca_file)
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.server.configure_cert(self.context)


class OAuthProvider(ThreadingHTTPServer):
    """It checks PKCE, and a code or a refresh token works once."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _OAuthHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.codes, self.access, self.refresh, self.refreshes = {}, {}, {}, 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def consent(self, url):
        """Where a browser is sent when the user agrees."""
        query, code = dict(parse_qsl(urlsplit(url).query)), secrets.token_hex(8)
        assert (query["response_type"], query["code_challenge_method"]) == ("code", "S256")
        self.codes[code] = query
        return f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def tokens_for(self, form):
        if form["grant_type"] == "refresh_token":
            self.refreshes += 1
            user = self.refresh.pop(form["refresh_token"], None)
        else:
            asked = self.codes.pop(form["code"], {})
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            form["code_challenge"] = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            bound = ("client_id", "redirect_uri", "code_challenge")
            user = all(asked.get(it) == form[it] for it in bound) and asked["login_hint"]
        if not user:
            return 400, {"error": "invalid_grant"}
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = self.refresh[refresh] = user
        return 200, {"access_token": access, "refresh_token": refresh, "expires_in": 3600}


class _OAuthHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            status, reply = self.server.tokens_for(form)
        else:
            user = self.server.access.get(form["token"])
            status, reply = 200, {"active": str(bool(user)).lower(), "email": user or ""}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Dovecot:
    """Any user may sign in with `PASSWORD`, and has a mailbox of their own."""

    def __init__(self, cache, certificates, oauth):
        packages = Packages(cache, ("dovecot-imapd",))
        try:
            root = packages.fetch(print)
        except BylineError as error:
            unavailable(f"Dovecot could not be fetched. {error}")
        root = root if (root / "usr/sbin/dovecot").exists() else Path("/")
        self.folder = folder = Path(tempfile.mkdtemp(prefix="d", dir="/tmp"))
        self.starttls_port, self.tls_port = free_port(), free_port()
        self._relocate(root)
        certificates.server.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "oauth.conf").write_text(
            f"introspection_mode = post\nintrospection_url = {oauth.url}/introspect\n"
            "active_attribute = active\nactive_value = true\n"
        )
        user, group = (
            subprocess.check_output([*_NOT_ROOT, "id", it], text=True).strip()
            for it in ("-un", "-gn")
        )
        config = _CONFIG.format(**vars(self), user=user, group=group, password=PASSWORD)
        (folder / "conf").write_text(config)
        libraries = f"{folder}/l:{packages.environment().get('LD_LIBRARY_PATH', '')}"
        self._process = subprocess.Popen(
            [*_NOT_ROOT, root / "usr/sbin/dovecot", "-F", "-c", folder / "conf"],
            env={"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": libraries, "TZ": "UTC"},
        )
        eventually(self._answers)

    def client(self, user):
        client = IMAPClient("127.0.0.1", self.starttls_port, ssl=False, timeout=60)
        client.sasl_login("PLAIN", lambda _: f"\0{user}\0{PASSWORD}".encode())
        return client

    def fill(self, user, messages):
        """Many at once, a second apart, before the user first signs in."""
        maildir = self.folder / "users" / user.partition("@")[0] / "Maildir"
        for name in ("cur", "new", "tmp"):
            (maildir / name).mkdir(parents=True)
        for time, data in enumerate(messages, 1_700_000_000):
            (file := maildir / "cur" / f"{time}.M1P1.test:2,").write_bytes(data)
            os.utime(file, (time, time))

    def stop(self):
        children = psutil.Process(self._process.pid).children()
        for process in (self._process, *children):  # Asked politely, it takes seconds.
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _relocate(self, root):
        """Two paths are compiled in. A copy gets others of the same length."""
        shutil.copytree(root / "usr/lib/dovecot", self.folder / "l", symlinks=True)
        shutil.copy(root / "usr/bin/doveconf", self.folder / "dc")
        paths = {b"/usr/lib/dovecot": self.folder / "l", b"/usr/bin/doveconf": self.folder / "dc"}
        for file in (*(self.folder / "l").iterdir(), self.folder / "dc"):
            if file.is_file() and not file.is_symlink():
                program = file.read_bytes()
                for old, new in paths.items():
                    assert len(old) == len(bytes(new))
                    program = program.replace(old, bytes(new))
                file.write_bytes(program)

    def _answers(self):
        assert self._process.poll() is None, "Dovecot did not start."
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.starttls_port)):
            return True
        return False


class Submission:
    """aiosmtpd, which takes mail only over TLS and after a login."""

    def __init__(self, certificates, oauth):
        self.oauth = oauth
        self.reset()
        shared = {"hostname": "127.0.0.1", "authenticator": self._check, "server_hostname": "smtp"}
        self.starttls_port, self.tls_port = free_port(), free_port()
        starttls = {"tls_context": certificates.context, "require_starttls": True}
        # It does not count TLS from the start as TLS.
        tls = {"ssl_context": certificates.context, "auth_require_tls": False}
        self._servers = [
            Controller(self, port=self.starttls_port, **starttls, **shared),
            Controller(self, port=self.tls_port, **tls, **shared),
        ]
        for server in self._servers:
            server.start()

    def reset(self):
        """`on_data` is called once a message has been taken, and may give another reply."""
        self.received, self.on_data = [], lambda server, envelope: None

    def stop(self):
        for server in self._servers:
            server.stop()

    async def auth_XOAUTH2(self, server, _):
        user, token, *_ = (await server.challenge_auth("")).decode().split("\1")
        owner = self.oauth.access.get(token.removeprefix("auth=Bearer "))
        return AuthResult(success=user == f"user={owner}", handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address.startswith("nobody@"):
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.received.append(envelope)
        return self.on_data(server, envelope) or "250 OK"

    def _check(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)


class MailServers:
    def __init__(self, cache, folder):
        self.certificates, self.oauth = Certificates(folder), OAuthProvider()
        self.imap = Dovecot(cache, self.certificates, self.oauth)
        self.smtp = Submission(self.certificates, self.oauth)

    def settings(self, **changes):
        """Of a new account."""
        return {
            "address": f"u{secrets.token_hex(4)}@example.com",
            "imap": f"imaps://127.0.0.1:{self.imap.tls_port}",
            "smtp": f"smtp://127.0.0.1:{self.smtp.starttls_port}",
            "ca_file": str(self.certificates.ca_file),
        } | changes

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.smtp.stop()
        self.imap.stop()
        self.oauth.shutdown()
        self.oauth.server_close()


@contextmanager
def counting(port):
    """A port that leads to `port`, and the sizes of what has come back through it."""
    sizes = []

    def relay(source, target, seen):
        with suppress(OSError):
            while data := source.recv(65536):
                seen.append(len(data))
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def serve():
        with suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", port))
                for ends in ((near, far, []), (far, near, sizes)):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1], sizes
        listener.shutdown(socket.SHUT_RDWR)
