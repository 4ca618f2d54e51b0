"""What `doctor` finds of each store in the configuration."""

from collections.abc import Iterator

from nbspam.delivery.doctor.finding import FAILURE, OK, WARNING, Finding
from nbspam.delivery.sorting.destinations import Destinations, open_mailbox
from nbspam.errors import NbspamError
from nbspam.model.file import read_outline
from nbspam.settings import SPAM
from nbspam.setup.config import Config, Configured
from nbspam.training.stages import has_learnt


def examine_stores(config: Config) -> Iterator[Finding]:
    try:
        stores = config.stores
    except NbspamError as fault:
        yield Finding("config", FAILURE, str(fault))
        return
    for store in stores:
        try:
            yield _finding(store, config)
        except NbspamError as fault:
            yield Finding("store", FAILURE, f"{store.address}: {fault}")


def _finding(store: Configured, config: Config) -> Finding:
    (mailbox := open_mailbox(store.address, config)).connect()
    mailbox.stamp()
    if not has_learnt(config.model, mailbox.key):
        return Finding("store", WARNING, f"{store.address} has not been learnt yet; run `nbspam train`")
    junk = Destinations(mailbox, read_outline(config.model), store.junk).of(SPAM)
    return Finding("store", OK, f"{store.address} can be read, and its spam goes to {'/'.join(junk)}")
