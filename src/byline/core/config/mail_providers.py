"""The large mail providers' servers."""

from fnmatch import fnmatchcase
from typing import NamedTuple


class Provider(NamedTuple):
    """What an account need not say for itself."""

    domains: str  # Patterns, with spaces between them.
    imap: str
    smtp: str
    advice: str  # What to do when a login is refused.
    files_sent: bool = False  # Its SMTP server puts a copy in Sent.
    authorize_url: str | None = None
    token_url: str | None = None
    scope: str | None = None


_APP_PASSWORD = "It needs an app password, made in the account's security settings."
_ENABLE = "IMAP must be switched on in its settings, and two-step sign-in needs an app password."
_MICROSOFT = Provider(
    "outlook.com outlook.?? outlook.co.?? outlook.com.?? hotmail.com hotmail.?? hotmail.co.?? "
    "live.com live.?? live.co.?? live.com.?? msn.com",
    "imaps://outlook.office365.com",
    "smtp://smtp-mail.outlook.com",
    "Microsoft takes no passwords here. Add the account with --client-id, to use OAuth.",
    files_sent=True,
    authorize_url="https://login.microsoftonline.com/common/oauth2/v2.0/authorize",
    token_url="https://login.microsoftonline.com/common/oauth2/v2.0/token",
    scope="offline_access https://outlook.office.com/IMAP.AccessAsUser.All "
    "https://outlook.office.com/SMTP.Send",
)


def _usual(domains: str, host: str, advice: str, files_sent: bool = False) -> Provider:
    return Provider(domains, f"imaps://imap.{host}", f"smtps://smtp.{host}", advice, files_sent)


PROVIDERS = {
    "gmail": _usual("gmail.com googlemail.com", "gmail.com", _APP_PASSWORD, True)._replace(
        # Without these two, Google gives no refresh token.
        authorize_url="https://accounts.google.com/o/oauth2/v2/auth"
        "?access_type=offline&prompt=consent",
        token_url="https://oauth2.googleapis.com/token",
        scope="https://mail.google.com/",
    ),
    "outlook": _MICROSOFT,
    "microsoft365": _MICROSOFT._replace(
        domains="*.onmicrosoft.com", smtp="smtp://smtp.office365.com"
    ),
    "icloud": Provider(
        "icloud.com me.com mac.com",
        "imaps://imap.mail.me.com",
        "smtp://smtp.mail.me.com",
        _APP_PASSWORD,
    ),
    "fastmail": _usual("fastmail.com fastmail.fm", "fastmail.com", _APP_PASSWORD),
    "yahoo": _usual(
        "yahoo.com yahoo.?? yahoo.co.uk yahoo.com.?? ymail.com rocketmail.com",
        "mail.yahoo.com",
        _APP_PASSWORD,
    ),
    "aol": _usual("aol.com", "aol.com", _APP_PASSWORD),
    "proton": Provider(
        "proton.me protonmail.com protonmail.ch pm.me",
        "imap://127.0.0.1:1143",
        "smtp://127.0.0.1:1025",
        "Proton Mail Bridge must be running. Use the password that it shows.",
        files_sent=True,
    ),
    "gmx": Provider(
        "gmx.net gmx.de gmx.at gmx.ch", "imaps://imap.gmx.net", "smtp://mail.gmx.net", _ENABLE
    ),
    "gmx.com": Provider(
        "gmx.com gmx.us gmx.co.uk gmx.fr", "imaps://imap.gmx.com", "smtp://mail.gmx.com", _ENABLE
    ),
    "web.de": Provider("web.de", "imaps://imap.web.de", "smtp://smtp.web.de", _ENABLE),
    "zoho": _usual("zoho.com zohomail.com", "zoho.com", _ENABLE, True),
    "zoho.eu": _usual("zoho.eu zohomail.eu", "zoho.eu", _ENABLE, True),
    "mailbox.org": _usual("mailbox.org", "mailbox.org", _APP_PASSWORD),
}


def provider_of(address: str) -> str | None:
    domain = address.rpartition("@")[2].lower()
    for name, provider in PROVIDERS.items():
        if any(fnmatchcase(domain, pattern) for pattern in provider.domains.split()):
            return name
    return None
