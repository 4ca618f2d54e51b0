"""What the owner's sent mail says of addresses and messages, as a table of one number by key."""

from __future__ import annotations

from array import array

from nbspam.counts.table import Table
from nbspam.features.origin import address_key, addresses_in, message_keys
from nbspam.mail.headers import Headers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from nbspam.features.samples import Sample

OWN_ADDRESS, WRITTEN_TO, SENT, ANSWERED = 1, 2, 4, 8
REPLY, CORRESPONDENT = "reply", "correspondent"
_MAX_KEYS = 2_000_000


def tie(conversations: Table, ties: Sequence[int]) -> str | None:
    """How a message with these ties belongs to one of the owner's conversations, if it does."""
    found = {key: int(row[0]) for key, row in conversations.rows(ties).items()}
    if not found or found.get(ties[0], 0) & OWN_ADDRESS:
        return None
    if any(value & SENT for value in found.values()):
        return REPLY
    return CORRESPONDENT if found.get(ties[0], 0) & WRITTEN_TO else None


def was_answered(conversations: Table, sample: Sample) -> bool:
    keys = message_keys(dict(sample.fields).get(b"message-id", b""))
    return any(int(row[0]) & ANSWERED for row in conversations.rows(keys).values())


def with_sent(conversations: Table, sent: Iterable[Sample]) -> Table:
    values = dict(zip(conversations.keys, conversations.cells, strict=True))
    for sample in sent:
        raw = Headers(list(sample.fields)).raw
        recipients = addresses_in(b",".join(map(raw, (b"to", b"cc", b"bcc"))))
        for keys, value in (
            (map(address_key, addresses_in(raw(b"from"))), OWN_ADDRESS),
            (map(address_key, recipients), WRITTEN_TO),
            (message_keys(raw(b"message-id")), SENT),
            # Forwarding sets In-Reply-To too, and people forward spam to report it.
            (message_keys(raw(b"in-reply-to")) * (not sample.subject.lower().startswith(("fw", "[fw"))), ANSWERED),
        ):
            values.update({key: values.get(key, 0) | value for key in keys if len(values) < _MAX_KEYS})
    return table_of(values)


def table_of(values: dict[int, int]) -> Table:
    keys = sorted(values)
    return Table(
        memoryview(array("Q", keys).tobytes()), memoryview(array("I", [values[key] for key in keys]).tobytes())
    )
