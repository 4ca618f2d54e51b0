"""config.toml, which lists the stores that a bare command covers, and what is known of the usual providers."""

import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from nbspam.errors import NbspamError, SettingsError, StoreError
from nbspam.kinds.everyday import starter_path
from nbspam.model.file import OUTLINE, model_path, open_file
from nbspam.stores.login import Account, Login, SignIn, is_imap, parse_address

_KEYS = {
    "address": str,
    "password-command": str,
    "token-command": str,
    "keyring": bool,
    "certificate": str,
    "junk": str,
}
_HEADING = "# The mail that a bare `nbspam train`, `sort`, `review` or `doctor` covers."


class Configured(NamedTuple):
    address: str
    sign_in: SignIn = SignIn()
    junk: str | None = None

    @property
    def key(self) -> str:
        """The same for every way of addressing it."""
        return parse_address(self.address).account.owner() if is_imap(self.address) else os.path.realpath(self.address)


class Config(Login):
    """The file beside the model. It is not read until a command needs its stores or a password."""

    def __init__(self, model: str | None, password_command: str | None = None, token_command: str | None = None):
        super().__init__(password_command, token_command)
        self.model = model_path(model)
        # The starter lies among the program's own files.
        own = model_path("~/.nbspam/model.joblib") if self.model == starter_path() else self.model
        self.path = os.path.join(os.path.dirname(os.path.abspath(own)), "config.toml")
        self._is_bare = False

    @cached_property
    def stores(self) -> list[Configured]:
        import tomllib

        text, folder = self._text(), os.path.dirname(self.path)
        try:
            return _stores(tomllib.loads(text), folder)
        except tomllib.TOMLDecodeError as fault:
            cause, _, place = str(fault).rpartition(" (at ")
            found = re.search(r"line (\d+)", place)
            line, problem = found[1] if found else len(text.splitlines()), f"this is not valid TOML ({cause})"
        except NbspamError as fault:
            line, problem = _first_line_with(str(fault), text, folder), str(fault)
        raise SettingsError(f"{self.path}, line {line}: {problem}")

    def chosen(self, address: str | None) -> list[Configured]:
        """The store that a command was given, or else all that are set up."""
        if address is not None:
            # Another program's config.toml may lie beside a model, and must not stop a command that needs none.
            with suppress(NbspamError):
                key = Configured(address).key
                for store in self.stores:
                    if store.key == key:
                        return [store._replace(address=address)]
            return [Configured(address)]
        if not self.stores:
            name = self.last_trained() or "STORE"
            raise StoreError(f"no mail was given or set up; name a store, or run `nbspam setup {name}`")
        self._is_bare = True
        return self.stores

    def last_trained(self) -> str | None:
        with suppress(NbspamError):
            stores = open_file(self.model, OUTLINE).labelling.stores
            return next((key for key in reversed(stores) if is_imap(key) or os.path.isdir(key)), None)
        return None

    def sign_in(self, account: Account) -> SignIn:
        """In a bare command, each account keeps its own way: an option must not send one password to them all."""
        stores = []
        try:
            stores = self.stores
        except SettingsError:
            if not (self.given.is_stored or os.environ.keys() & {"NBSPAM_PASSWORD", "NBSPAM_TOKEN"}):
                raise
        own = next((each.sign_in for each in stores if each.key == account.owner()), SignIn())
        if own.is_stored and (self._is_bare or not self.given.is_stored):
            return own
        return self.given._replace(certificate=self.given.certificate or own.certificate)

    def add(self, store: Configured) -> None:
        """Save a store, in place of any other for the same mail. The owner's comments are kept."""
        import tempfile

        import tomlkit

        document: Any = tomlkit.parse((self._text() or _HEADING).rstrip() + "\n\n")
        tables, keys = document.setdefault("store", tomlkit.aot()), [each.key for each in self.stores]
        fields = {"address": store.address, **store.sign_in._asdict(), "junk": store.junk}
        fields = {name.replace("_", "-"): value for name, value in fields.items() if value}
        if store.key in keys:
            table = tables[keys.index(store.key)]
            for name in table.keys() - fields.keys():
                del table[name]
            table.update(fields)
        else:
            tables.append(fields)
        # tomlkit writes some control characters in a form that tomllib does not read.
        if not all(str(value).replace("\n", "").replace("\t", "").isprintable() for value in fields.values()):
            raise SettingsError(f"{self.path} cannot hold a path or command with a control character")
        target = os.path.realpath(self.path)
        os.makedirs(os.path.dirname(target), mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=os.path.dirname(target), delete=False) as file:
            file.write(tomlkit.dumps(document).rstrip().encode() + b"\n")
        os.replace(file.name, target)
        del self.stores

    def _text(self) -> str:
        try:
            with open(self.path, "rb") as file:
                data, status = file.read(), os.fstat(file.fileno())
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as fault:
            raise SettingsError(f"cannot read {self.path}: {fault.strerror}") from None
        if status.st_uid not in (0, os.geteuid()):
            raise SettingsError(f"{self.path} can run commands, and is another user's; run nbspam as that user")
        if status.st_mode & 0o002:
            raise SettingsError(f"{self.path} can run commands, and anyone may change it; run chmod 600 on it")
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError as fault:
            line = data.count(b"\n", 0, fault.start) + 1
            raise SettingsError(f"{self.path}, line {line}: this is not UTF-8; save the file as that") from None


def _stores(document: dict[str, Any], folder: str) -> list[Configured]:
    if others := [name for name in document if name != "store"]:
        raise SettingsError(f"{others[0]} is outside any store; each store starts with the line [[store]]")
    tables = document.get("store", [])
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise SettingsError("each store starts with the line [[store]], in double brackets")
    stores: list[Configured] = []
    for number, table in enumerate(tables, 1):
        try:
            store = _store(table, folder)
            if store.key in [other.key for other in stores]:
                raise SettingsError("an earlier store has the same address")
        except NbspamError as fault:
            raise SettingsError(f"in store {number}, {fault}") from None
        stores.append(store)
    return stores


def _store(table: dict[str, Any], folder: str) -> Configured:
    """Errors repeat no value, in case it is a password."""
    for name, value in table.items():
        if name in ("password", "token"):
            raise SettingsError(f"a {name} is never kept in this file; use {name}-command, or run `nbspam setup`")
        if name not in _KEYS:
            raise SettingsError(f"{name} is not a setting; the settings are {', '.join(_KEYS)}")
        if not isinstance(value, _KEYS[name]) or value == "" or "\0" in str(value):
            raise SettingsError(f"{name} must be {'true or false' if name == 'keyring' else 'some text in quotes'}")
    if not (address := table.get("address")):
        raise SettingsError('there is no line such as address = "imaps://USER@HOST"')
    certificate = table.get("certificate") and os.path.join(folder, os.path.expanduser(table["certificate"]))
    sign_in = SignIn(
        table.get("password-command"), table.get("token-command"), table.get("keyring", False), certificate
    )
    if sum(map(bool, sign_in[:3])) > 1:
        raise SettingsError("there may be only one of password-command, token-command and keyring")
    if is_imap(address) or "://" in address or re.fullmatch(r"[^/]+@[^/]+", address):
        account, inside, *_ = parse_address(address)
        if inside.upper() not in ("", "INBOX"):
            raise SettingsError("the address must be of a whole account, without a folder")
        return Configured(account.url(), sign_in, table.get("junk"))
    return Configured(os.path.join(folder, os.path.expanduser(address)), sign_in, table.get("junk"))


def _first_line_with(problem: str, text: str, folder: str) -> int:
    """tomllib keeps no positions, so this finds the shortest start of the file that has the same problem."""
    import tomllib

    for number, start in enumerate(accumulate(line + "\n" for line in text.split("\n")), 1):
        try:
            _stores(tomllib.loads(start), folder)
        except (NbspamError, tomllib.TOMLDecodeError) as fault:
            if str(fault) == problem:
                return number
    return 1


# Well-known providers: where their servers are, and what they take for a password.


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
    from nbspam.stores.maildir_mailbox import MaildirMailbox  # It is slow to import, and `learn` does without it.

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
