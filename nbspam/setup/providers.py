"""Well-known providers: where their servers are, and what they take for a password."""

import os
import re
from typing import NamedTuple

from nbspam.errors import StoreError
from nbspam.stores.imap.address import Account, is_imap, parse_address
from nbspam.stores.maildir_mailbox import MaildirMailbox


class Provider(NamedTuple):
    name: str
    domains: str  # A pattern.
    host: str
    needs: str
    scheme: str = "imaps"
    port: int = 993
    needs_token: bool = False


def _app_password(where: str) -> str:
    return f"an app password, not your usual one. Make it {where}"


# Only endings that the provider is known to own, since the password goes to its server.
_COUNTRIES = r"(?:com|ca|de|es|fr|ie|in|it|co\.(?:uk|in|nz)|com\.(?:ar|au|br|mx))"
_MICROSOFT = rf"(?:outlook|hotmail|live)\.(?:{_COUNTRIES}|at|be|dk|nl|se)|hotmail\.co\.jp|outlook\.jp|msn\.com"
_TOKEN = "an OAuth 2 token, not a password. Give --token-command a program that prints one, such as oama"
_SWITCH_ON = "your usual password or an app password, once IMAP is switched on in its settings"
_CODE = "an authorisation code, which it gives when you switch on IMAP in its settings"
PROVIDERS = [
    Provider(
        "Gmail",
        r"(?:gmail|googlemail)\.com",
        "imap.gmail.com",
        _app_password("at https://myaccount.google.com/apppasswords once 2-Step Verification is on"),
    ),
    Provider("Outlook", _MICROSOFT, "outlook.office365.com", _TOKEN, needs_token=True),
    Provider(
        "Yahoo",
        rf"yahoo\.{_COUNTRIES}|(?:ymail|rocketmail)\.com",
        "imap.mail.yahoo.com",
        _app_password("under Account Security"),
    ),
    Provider("AOL", r"aol\.(?:com|de|fr|co\.uk)|aim\.com", "imap.aol.com", _app_password("under Account Security")),
    Provider(
        "iCloud",
        r"(?:icloud|me|mac)\.com",
        "imap.mail.me.com",
        "an app-specific password, not your usual one. Make it at https://account.apple.com under Sign-In and Security",
    ),
    Provider("Fastmail", r"fastmail\.(?:com|fm)", "imap.fastmail.com", _app_password("under Privacy & Security")),
    Provider("GMX", r"gmx\.(?:net|de|at|ch)", "imap.gmx.net", _SWITCH_ON),
    Provider("GMX", r"gmx\.(?:com|us|fr|co\.uk)", "imap.gmx.com", _SWITCH_ON),
    Provider("WEB.DE", r"web\.de", "imap.web.de", _SWITCH_ON),
    Provider("Zoho", r"zoho(?:mail)?\.com", "imap.zoho.com", _SWITCH_ON),
    Provider("Yandex", r"yandex\.(?:com|ru)|ya\.ru", "imap.yandex.com", _app_password("under Security in Yandex ID")),
    Provider("NetEase", r"163\.com", "imap.163.com", _CODE),
    Provider("NetEase", r"126\.com", "imap.126.com", _CODE),
    Provider("QQ Mail", r"qq\.com", "imap.qq.com", _CODE),
    Provider(
        "Proton",
        r"proton\.me|protonmail\.(?:com|ch)|pm\.me",
        "127.0.0.1",
        "Proton Mail Bridge running here, and the password that Bridge shows. Export Bridge's certificate, and set"
        " $SSL_CERT_FILE to it",
        "imap",
        1143,
    ),
]


def resolved(store: str) -> tuple[str, Provider | None]:
    """The address of what `setup` was given. Nothing is looked up on the network."""
    if is_imap(store):
        account, folder, *_ = parse_address(store)
        if folder.upper() not in ("", "INBOX"):
            raise StoreError(f"{folder} is a folder; give the whole account, as {account.url()}")
        known = (each for each in PROVIDERS if (each.host, each.port) == (account.host, account.port))
        return account.url(), next(known, None)
    if os.path.exists(store) or not re.fullmatch(r"[^/:\s]+@[\w.-]+", store):
        return os.path.abspath(MaildirMailbox(os.path.expanduser(store)).address), None
    for provider in PROVIDERS:
        if re.fullmatch(provider.domains, store.rpartition("@")[2].lower()):
            return Account(provider.scheme, store, provider.host, provider.port).url(), provider
    raise StoreError(f"the server for {store} is not known; find it in your mail client, and give imaps://{store}@HOST")
