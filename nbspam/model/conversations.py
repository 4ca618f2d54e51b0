"""What the owner's sent mail says of addresses and messages, as a table of one number by key."""

from __future__ import annotations

import re
from array import array

from nbspam.counts.table import Table
from nbspam.features.origin import address_key, addresses_in, message_keys, plain_address
from nbspam.mail.headers import Headers
from nbspam.model.senders import ANSWERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from nbspam.features.origin import Origin
    from nbspam.features.samples import Sample
    from nbspam.model.state import Model

OWN_ADDRESS, WRITTEN_TO, SENT, ANSWERED = 1, 2, 4, 8
REPLY, CORRESPONDENT = "reply", "correspondent"
_MAX_KEYS, _MAX_ADDRESSES = 2_000_000, 100
# In the subject or the recipient's address.
_UNSUBSCRIBING = (
    r"(?i)unsub|opt-?out|leave[-@+]|abmelden|afmelden|d[ée]sinscri|d[ée]sabonn"
    r"|\A(?:re: *)?(?:remove|stop)(?: me)?\W*\Z"
)


def tie(model: Model, origin: Origin) -> str | None:
    """How a message belongs to one of the owner's conversations, if it does."""
    # Only someone who got the owner's message can return it. The servers that do so often fail authentication.
    if _any_has(model.conversations, origin.returned(), SENT):
        return REPLY
    sender, *answered = origin.ties()
    if origin.may_be_forged() or _any_has(model.conversations, [sender], OWN_ADDRESS):
        return None
    junked = model.senders.junked_lately(origin)
    if _any_has(model.conversations, answered, SENT) and not any(act.answers == ANSWERS for act in junked):
        return REPLY
    is_correspondent = _any_has(model.conversations, [sender], WRITTEN_TO) and not origin.has_shared_address()
    return CORRESPONDENT if is_correspondent and not junked else None


def was_answered(conversations: Table, sample: Sample) -> bool:
    """A forward names it in In-Reply-To too. An answer goes to its sender or their list, or else begins with "Re:"."""
    raw = Headers(list(sample.fields)).raw
    senders = addresses_in(b",".join([raw(b"from"), raw(b"reply-to"), raw(b"list-post")]))
    return _any_has(conversations, _answer_keys(raw(b"message-id"), senders, to_anyone=True), ANSWERED)


def note_sent(model: Model, sent: Iterable[Sample], is_news: bool) -> bool:
    """Say whether any of it was unknown. With `is_news`, such mail is later than all the owner's corrections."""
    if not (written := [sample for sample in sent if _is_owners_letter(sample)]):
        return False
    earlier = dict(zip(model.conversations.keys, model.conversations.cells, strict=True))
    values = dict(earlier)
    for sample in written:
        raw = Headers(list(sample.fields)).raw
        recipients = addresses_in(b",".join(map(raw, (b"to", b"cc", b"bcc"))))
        own_keys = message_keys(raw(b"message-id"))
        # An answer may be to the very message that was junked.
        if is_news and own_keys and own_keys[0] not in earlier and not raw(b"in-reply-to"):
            for address in recipients:
                model.senders.note_written_to(plain_address(address.decode(errors="replace")))
        for keys, value in (
            (map(address_key, addresses_in(raw(b"from"))), OWN_ADDRESS),
            (map(address_key, recipients), WRITTEN_TO),
            (own_keys, SENT),
            (_answer_keys(raw(b"in-reply-to"), recipients, sample.subject.lower().startswith("re:")), ANSWERED),
        ):
            values.update({key: values.get(key, 0) | value for key in keys if len(values) < _MAX_KEYS})
    model.conversations = table_of(values)
    return values != earlier


def _is_owners_letter(sample: Sample) -> bool:
    """A vacation reply, a read receipt and a request to unsubscribe begin no conversation."""
    text = Headers(list(sample.fields)).text
    is_automatic = (
        text(b"auto-submitted").lower()[:2] not in ("", "no")
        or text(b"x-autoreply")
        or text(b"x-autorespond")
        or text(b"precedence").lower() in ("auto_reply", "bulk", "junk")
        or text(b"content-type").lower().startswith("multipart/report")
    )
    return not (is_automatic or re.search(_UNSUBSCRIBING, sample.subject) or re.search(_UNSUBSCRIBING, text(b"to")))


def _answer_keys(message_ids: bytes, addresses: list[bytes], to_anyone: bool) -> list[int]:
    keys = message_keys(message_ids)
    pairs = [key ^ address_key(address) for key in keys for address in addresses[:_MAX_ADDRESSES]]
    return pairs + keys if to_anyone else pairs


def _any_has(conversations: Table, keys: list[int], value: int) -> bool:
    return any(int(row[0]) & value for row in conversations.rows(keys).values())


def table_of(values: dict[int, int]) -> Table:
    keys = sorted(values)
    return Table(
        memoryview(array("Q", keys).tobytes()), memoryview(array("I", [values[key] for key in keys]).tobytes())
    )
