"""An account's own folders, with what the server says that they are for."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from nbspam.stores.mailbox import is_all_under_inbox, is_named_as_shared
from nbspam.stores.roles import from_modified_utf7, name_parts

if TYPE_CHECKING:
    from nbspam.stores.imap.client import Client

INBOX = "INBOX"
# The attributes of RFC 6154 and RFC 8457, each with a name that has its role.
_SPECIAL_USES = {
    b"\\junk": "Junk",
    b"\\trash": "Trash",
    b"\\sent": "Sent",
    b"\\drafts": "Drafts",
    b"\\archive": "Archive",
    # These only show mail that is in other folders.
    **dict.fromkeys([b"\\all", b"\\flagged", b"\\important"], "All Mail"),
}
_HOLDS_NO_MAIL = {b"\\noselect", b"\\nonexistent"}


class ImapFolder(NamedTuple):
    mailbox: str  # As the server spells it.
    separator: str
    special_use: str = ""
    has_all_mail: bool = False

    @property
    def path(self) -> str:
        return from_modified_utf7(self.mailbox)

    @property
    def names(self) -> tuple[str, ...]:
        """The same as those of its copy in a maildir."""
        levels = self.mailbox.split(self.separator) if self.separator else [self.mailbox]
        return tuple(name for level in levels for name in name_parts(level)) or (self.path,)


def list_folders(client: "Client") -> list[ImapFolder]:
    """The inbox first. Folders that others share are left out, since their mail is not the owner's."""
    folders = {INBOX: ImapFolder(INBOX, "")}
    for flags, separator, name in sorted(client.folders(), key=lambda listed: listed[2]):
        mailbox = INBOX if name.upper() == INBOX else name
        if mailbox == INBOX or not flags & _HOLDS_NO_MAIL:
            use = next((use for flag, use in _SPECIAL_USES.items() if flag in flags and mailbox != INBOX), "")
            folders[mailbox] = ImapFolder(mailbox, separator, use, b"\\all" in flags)
    if client.has_capability("NAMESPACE"):
        prefixes = client.prefixes()
        return [folder for folder in folders.values() if folder.mailbox == INBOX or is_own(folder, prefixes)]
    return [folder for folder in folders.values() if not is_named_as_shared(folder.names)]


def is_own(folder: ImapFolder, prefixes: list[list[str]]) -> bool:
    """The longest prefix that fits decides. On Cyrus the shared folders may have the empty one."""
    name = (folder.mailbox + folder.separator).casefold()
    own, *foreign = (
        max((len(prefix) for prefix in kind if name.startswith(prefix.casefold())), default=-1) for kind in prefixes
    )
    return own >= max(foreign, default=-1)


def personal_prefix(client: "Client", folders: Iterable[ImapFolder]) -> str:
    """What a new folder's name must start with. A server that does not say is judged by the folders that it has."""
    if client.has_capability("NAMESPACE"):
        return next(iter(client.prefixes()[0]), "")
    inbox, *others = folders
    return INBOX + inbox.separator if is_all_under_inbox([folder.names for folder in others]) else ""
