"""Which folder each class's mail is moved to."""

import math

from nbspam.errors import SettingsError, StoreError
from nbspam.model.state import Model
from nbspam.settings import SPAM
from nbspam.stores.cache import Cache
from nbspam.stores.imap.address import is_imap, parse_address
from nbspam.stores.imap.mailbox import ImapMailbox
from nbspam.stores.login import Login
from nbspam.stores.mailbox import Mailbox, Names, plain_name
from nbspam.stores.maildir_mailbox import MaildirMailbox
from nbspam.stores.roles import SKIP, name_parts, role_of, with_special_uses

_USUAL_JUNK = ("junk", "spam", "junk e-mail", "junk email", "bulk", "bulk mail")


def open_mailbox(address: str, login: Login, cache: Cache | None = None, seconds: float = math.inf) -> Mailbox:
    """It is not yet connected. `seconds` is how long a run may spend on a server's older mail."""
    if is_imap(address):
        return ImapMailbox(parse_address(address), login, cache or Cache(), seconds)
    return MaildirMailbox(address)


class Destinations:
    def __init__(self, mailbox: Mailbox, model: Model, junk: str | None) -> None:
        self._mailbox, self._model, self._uses = mailbox, model, mailbox.folders()
        self._special = {names: use for names, use in self._uses.items() if use}
        self._chosen = {SPAM: self._named(junk) if junk else self._best(SPAM) or ("Junk",)}
        if not junk and self.exists(SPAM) and not mailbox.is_surely_own(self._chosen[SPAM]):
            del self._uses[self._chosen[SPAM]]
        if self._role(self._chosen[SPAM]) not in (SPAM, SKIP):
            name = "/".join(self._chosen[SPAM])
            raise SettingsError(f"`train` would take {name} for good mail; first train with --role '{name}=spam'")

    def of(self, label: str) -> Names:
        """The folder may not exist yet."""
        if label not in self._chosen:
            home = self._named(self._model.folders.get(label, label))
            self._chosen[label] = home if home in self._uses else self._best(label) or home
        return self._chosen[label]

    def exists(self, label: str) -> bool:
        return self.of(label) in self._uses

    def make(self, label: str) -> None:
        if not self.exists(label):
            self._chosen[label] = self._mailbox.create(self.of(label))
            self._uses[self._chosen[label]] = ""

    def _role(self, folder: Names) -> str | None:
        roles = self._model.labelling.roles
        return role_of(with_special_uses(folder, self._special, roles), roles)

    def _best(self, label: str) -> Names | None:
        """The server's choice, or else one with a usual name rather than such as `spam-2019`."""
        return min(
            (folder for folder in self._uses if self._role(folder) == label and self._mailbox.is_surely_own(folder)),
            key=lambda folder: (
                not self._uses[folder],
                plain_name(folder).count("/"),
                folder[-1].lower() not in _USUAL_JUNK,
                len(folder[-1]),
                folder,
            ),
            default=None,
        )

    def _named(self, path: str) -> Names:
        """With or without the folders around it, unless they have a role of their own, as Trash has."""
        names = tuple(name for level in path.split("/") for name in name_parts(level))
        if not (wanted := plain_name(names)) or not path.isprintable():
            raise StoreError(f"{path!r} is not a folder that mail can be moved to; give a name such as Junk")
        found = [
            folder
            for folder in self._uses
            if f"/{plain_name(folder)}".endswith(f"/{wanted}")
            and not self._role(folder[: -1 - wanted.count("/")])
            and (self._mailbox.is_surely_own(folder) or len(folder) == len(names))
        ]
        return min(found, key=len, default=names[names[0].lower() == "inbox" :])
