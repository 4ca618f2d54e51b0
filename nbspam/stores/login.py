"""Which account an IMAP address names, and how to sign in to it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nbspam.errors import SettingsError, StoreError

# Addresses of the form imaps://USER@HOST[:PORT][/FOLDER[;UIDVALIDITY=N/;UID=N]], after RFC 5092.

_PORTS = {"imap": 143, "imaps": 993}
# A user's name is often a mail address, so the host follows the last @.
_ADDRESS = (
    r"(?i)(?P<scheme>imaps?)://(?P<user>[^/]+)@(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
    r"(?:/(?P<folder>.*?)(?:;UIDVALIDITY=(?P<validity>[0-9]{1,10}))?(?:/;UID=(?P<uid>[0-9]{1,10}))?/?)?"
)


class Account(NamedTuple):
    scheme: str
    user: str
    host: str
    port: int

    def url(self, folder: str = "") -> str:
        from urllib.parse import quote

        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _PORTS[self.scheme] else f":{self.port}"
        path = "/" + re.sub(r"[%;\s]", lambda special: quote(special[0]), folder) if folder else ""
        return f"{self.scheme}://{quote(self.user, safe='@+')}@{host}{port}{path}"

    def owner(self) -> str:
        """A name for the account that does not depend on the port or the scheme."""
        return f"{self.user.lower()}@{self.host}"


class Address(NamedTuple):
    account: Account
    folder: str = ""
    uid_validity: int = 0
    uid: int = 0


def is_imap(address: str) -> bool:
    return address.lower().startswith(("imap:/", "imaps:/"))


def parse_address(address: str) -> Address:
    """Errors do not repeat the address, in case it holds a password."""
    from urllib.parse import unquote  # Every path is tried as an IMAP address, and this is slow to import.

    found = re.fullmatch(_ADDRESS, address)
    if not found or int(found["port"] or 0) > 65535 or not unquote(found["user"]).isprintable():
        raise StoreError("an IMAP address is imaps://USER@HOST or imaps://USER@HOST:PORT, perhaps with /FOLDER")
    if ":" in found["user"]:
        raise StoreError("other users could read a password in the address; use --password-command or $NBSPAM_PASSWORD")
    scheme, host = found["scheme"].lower(), found["host"].strip("[]").lower()
    account = Account(scheme, unquote(found["user"]), host, int(found["port"] or _PORTS[scheme]))
    return Address(account, unquote(found["folder"] or ""), int(found["validity"] or 0), int(found["uid"] or 0))


# Where a server's password or OAuth 2 token comes from. We only ever hold it in memory, or hand it to the keyring.

_KEYRING_SERVICE = "nbspam"


class Locked(StoreError):
    """A keyring or password manager gives nothing, as it may until the owner has unlocked it."""


class SignIn(NamedTuple):
    """How to sign in to one account. With no command and no keyring, the environment is tried and then a prompt."""

    password_command: str | None = None
    token_command: str | None = None
    keyring: bool = False
    certificate: str | None = None  # The path of one to trust, as well as the system's.

    @property
    def is_stored(self) -> bool:
        return bool(self.password_command or self.token_command or self.keyring)

    @property
    def is_token(self) -> bool:
        return bool(self.token_command if self.is_stored else os.environ.get("NBSPAM_TOKEN"))


class Login:
    """A command's source of passwords and tokens."""

    patience = 300  # The longest wait, in seconds, that a busy server may ask for.

    def __init__(self, password_command: str | None = None, token_command: str | None = None) -> None:
        if password_command and token_command:
            raise SettingsError("give --password-command or --token-command, not both")
        self.given = SignIn(password_command, token_command)
        self._passwords: dict[str, str] = {}

    def sign_in(self, account: Account) -> SignIn:
        return self.given

    def secret(self, account: Account) -> str:
        """Tokens expire, so a new one is got for each connection."""
        if self.sign_in(account).is_token or account.url() not in self._passwords:
            self._passwords[account.url()] = _obtained(self.sign_in(account), account)
        return self._passwords[account.url()]

    def forget(self, account: Account) -> None:
        self._passwords.pop(account.url(), None)


def keep_in_keyring(account: Account, password: str) -> None:
    with _keyring() as keyring:
        keyring.set_password(_KEYRING_SERVICE, account.url(), password)
        if keyring.get_password(_KEYRING_SERVICE, account.url()) != password:
            raise Locked("the keyring is switched off")


@contextmanager
def _keyring() -> Iterator[Any]:
    import keyring.core
    import keyring.errors

    try:
        # Backends that are not recommended write passwords to a plain file.
        keyring.core.init_backend(limit=keyring.core.recommended)
        yield keyring
    except keyring.errors.NoKeyringError:
        raise Locked("this system has no keyring") from None
    except Exception as fault:  # Each backend lets its own library's errors through.
        raise Locked(f"cannot use the keyring ({fault})") from None


def _obtained(sign_in: SignIn, account: Account) -> str:
    noun, url = "token" if sign_in.is_token else "password", account.url()
    if command := sign_in.password_command or sign_in.token_command:
        text = _output_of(command, f"--{noun}-command for {url}")
    elif sign_in.keyring:
        with _keyring() as keyring:
            text = keyring.get_password(_KEYRING_SERVICE, url)
        if not text:
            raise Locked(f"the keyring has no password for {url}; run `nbspam setup {url}`")
    else:
        text = os.environ.get(f"NBSPAM_{noun.upper()}") or _typed(url)
    # Password managers print notes after the first line.
    if not (secret := text.partition("\n")[0].removesuffix("\r")):
        raise StoreError(f"the {noun} for {url} is empty; check where it comes from")
    if any(character < " " or "\ud800" <= character <= "\udfff" for character in secret):
        raise StoreError(f"the {noun} for {url} is not a line of UTF-8 text; check where it comes from")
    return secret


def _output_of(command: str, option: str) -> str:
    """Errors leave the command out, since it may be `echo PASSWORD`."""
    import subprocess

    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if done.returncode:
        raise Locked(f"the {option} failed with status {done.returncode}; try it by itself")
    return done.stdout.decode(errors="surrogateescape")


def _typed(account: str) -> str:
    from getpass import getpass

    if not (sys.stdin and sys.stdin.isatty()):
        raise StoreError(f"{account} needs a password; give --password-command or set $NBSPAM_PASSWORD")
    try:
        return getpass(f"Password for {account}: ")
    except EOFError:
        return ""
