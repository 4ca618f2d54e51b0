"""Where a server's password or OAuth 2 token comes from. We only ever hold it in memory, or hand it to the keyring."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nbspam.errors import SettingsError, StoreError
from nbspam.stores.imap.address import Account

_KEYRING_SERVICE = "nbspam"


class Locked(StoreError):
    """A keyring or password manager gives nothing, as it may until the owner has unlocked it."""


class SignIn(NamedTuple):
    """One account's way. With none of the first three, it is the environment and then a prompt."""

    password_command: str | None = None
    token_command: str | None = None
    keyring: bool = False
    certificate: str | None = None  # To trust, beside the system's.

    @property
    def is_stored(self) -> bool:
        return bool(self.password_command or self.token_command or self.keyring)

    @property
    def is_token(self) -> bool:
        return bool(self.token_command if self.is_stored else os.environ.get("NBSPAM_TOKEN"))


class Login:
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
        # The others write passwords to a plain file.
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
