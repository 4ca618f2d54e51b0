"""Which kind of store an address names."""

import os
from importlib import import_module

from nbspam.errors import StoreError
from nbspam.stores.exports import unread_format
from nbspam.stores.files import one_message
from nbspam.stores.login import Login
from nbspam.stores.store import Store

# Each class, with its module, which is imported only if no earlier one takes the address. File takes any, and says
# what is wrong with a path that leads nowhere.
STORES = {
    "StandardInput": "nbspam.stores.local",
    "Imap": "nbspam.stores.imap.store",
    "Directory": "nbspam.stores.local",
    "TrecIndex": "nbspam.stores.local",
    "Table": "nbspam.stores.tables.store",
    "File": "nbspam.stores.local",
}


def store_at(address: str) -> Store:
    """It is not yet connected."""
    stores = (getattr(import_module(module), name).open(address) for name, module in STORES.items())
    store: Store = next(filter(None, stores))
    return store


def open_store(address: str, login: Login | None = None) -> Store:
    (store := store_at(address)).connect(login)
    return store


def message_at(address: str, login: Login) -> bytes:
    """The content of one message: in a file or an mbox, on standard input or on a server."""
    from nbspam.stores.imap.store import Imap

    mbox, _, number = address.rpartition(":")
    if number.isdigit() and os.path.isfile(mbox) and not os.path.exists(address):
        if found := [entry.data for entry in store_at(mbox).entries() if entry.location == address]:
            return found[0]
        raise StoreError(f"{mbox} has no message {number}; `nbspam score` lists those that it has")
    if (store := Imap.open(address)) is None:
        # Plain text is welcome here, and may be JSON.
        if b"\0" in (data := one_message(address)) and (advice := unread_format(data)):
            raise StoreError(f"cannot read {address}: {advice}")
        return data
    if store.is_lasting:
        raise StoreError(f"{store.title} is not one message; `score` and `review --json` print their addresses")
    store.connect(login)
    [entry] = store.fetch(store.entries())
    if entry.problem:
        raise StoreError(f"cannot read {store.title}: {entry.problem}")
    return entry.data
