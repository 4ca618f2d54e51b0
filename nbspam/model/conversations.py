"""What the owner's sent mail says of addresses and messages, so that answers to it are never junked."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Sequence
from enum import IntFlag

from nbspam.counts.table import Table
from nbspam.features.origin import Origin, address_key, addresses_in, message_keys, plain_address
from nbspam.mail.headers import Headers
from nbspam.model.senders import ANSWERS, Senders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.features.samples import Sample

REPLY, CORRESPONDENT = "reply", "correspondent"
_MAX_KEYS, _MAX_ADDRESSES = 2_000_000, 100
# The whole subject of a request to unsubscribe, and part of the address that such a request goes to.
_UNSUBSCRIBING_SUBJECT = (
    r"(?i)(?:\w\w: *)?(?:please )?(?:unsubscribe\b.*|opt.?out|stop|remove(?: me\b.*)?|abbestellen|abmelden|afmelden"
    r"|d[ée]sinscription|d[ée]sabonnement|(?:darme de )?baja|cancellami|descadastrar|отписаться|退订|配信停止)\W*"
)
_UNSUBSCRIBING_ADDRESS = r"(?i)\b(?:unsub(?:scribe)?|opt-?out)\b|[<\s,]leave-"


class Note(IntFlag):
    """What is known of an address or of a Message-ID."""

    OWN_ADDRESS = 1
    WRITTEN_TO = 2
    SENT = 4
    ANSWERED = 8
    DECLINED = 16  # Answered by a program, or with a request to unsubscribe.


class Conversations(Table):
    """Each row is one number, which holds the notes on its key."""

    @classmethod
    def of(cls, notes: dict[int, int]) -> Conversations:
        keys = sorted(notes)
        cells = array("I", [notes[key] for key in keys])
        return cls(memoryview(array("Q", keys).tobytes()), memoryview(cells.tobytes()))

    def tie(self, origin: Origin, senders: Senders) -> str | None:
        """How a message belongs to one of the owner's conversations, if it does."""
        if not self.keys:
            return None
        sender, *answered = origin.ties()
        answered += origin.returned()
        # Only someone who got the owner's message can return it. The servers that do so often fail authentication.
        if origin.is_bounce and self._any_has(answered, Note.SENT):
            return REPLY
        if origin.may_be_forged() or self._any_has([sender], Note.OWN_ADDRESS):
            return None
        junked = senders.junked_lately(origin)
        if self._any_has(answered, Note.SENT) and not any(act.answers == ANSWERS for act in junked):
            return REPLY
        is_correspondent = self._any_has([sender], Note.WRITTEN_TO) and not origin.has_shared_address()
        return CORRESPONDENT if is_correspondent and not junked else None

    def was_answered(self, sample: Sample) -> bool:
        """Whether the owner has answered this message."""
        if not self.keys:
            return False
        # A forward names it in In-Reply-To too. But an answer goes to its sender or their list, or begins with "Re:".
        raw = Headers(list(sample.fields)).raw
        senders = addresses_in(b",".join([raw(b"from"), raw(b"reply-to"), raw(b"list-post")]))
        return self._any_has(_answer_keys(raw(b"message-id"), senders, to_anyone=True), Note.ANSWERED)

    def was_declined(self, sample: Sample) -> bool:
        keys = message_keys(dict(sample.fields).get(b"message-id", b""))
        return self._any_has(keys, Note.DECLINED) and not self.was_answered(sample)

    def with_sent(self, sent: Sequence[Sample], senders: Senders, is_news: bool) -> Conversations:
        """This table with the notes from some sent mail added, or this very table if it has them all.

        With `is_news`, a new letter also tells `senders` that its recipients' junked mail no longer counts against
        them. That is wrong in a rebuild, where the letter may be older than the junking.
        """
        if not sent:
            return self
        earlier = dict(zip(self.keys, self.cells, strict=True))
        notes = dict(earlier)

        def add(keys: Iterable[int], note: Note) -> None:
            notes.update({key: notes.get(key, 0) | note.value for key in keys if len(notes) < _MAX_KEYS})

        for sample in sent:
            raw = Headers(list(sample.fields)).raw
            if not _is_owners_letter(sample):
                add(message_keys(raw(b"in-reply-to")), Note.DECLINED)
                continue
            recipients = addresses_in(b",".join(map(raw, (b"to", b"cc", b"bcc"))))
            own_keys = message_keys(raw(b"message-id"))
            # Only a new letter counts here, since an answer may be to the very message that was junked.
            if is_news and own_keys and own_keys[0] not in earlier and not raw(b"in-reply-to"):
                for address in recipients:
                    senders.note_written_to(plain_address(address.decode(errors="replace")))
            add(map(address_key, addresses_in(raw(b"from"))), Note.OWN_ADDRESS)
            add(map(address_key, recipients), Note.WRITTEN_TO)
            add(own_keys, Note.SENT)
            is_reply = sample.subject.lower().startswith("re:")
            add(_answer_keys(raw(b"in-reply-to"), recipients, to_anyone=is_reply), Note.ANSWERED)
        return self if notes == earlier else Conversations.of(notes)

    def _any_has(self, keys: list[int], note: Note) -> bool:
        return any(int(row[0]) & note.value for row in self.rows(keys).values())


def _is_owners_letter(sample: Sample) -> bool:
    """A vacation reply, a read receipt and a request to unsubscribe begin no conversation.

    A sample has only the fields that features/samples.py lists.
    """
    text = Headers(list(sample.fields)).text
    is_automatic = (
        text(b"auto-submitted").lower()[:2] not in ("", "no")
        or text(b"x-autoreply")
        or text(b"x-autorespond")
        or text(b"precedence").lower() in ("auto_reply", "bulk", "junk")
        or text(b"content-type").lower().startswith("multipart/report")
    )
    has_its_subject = re.fullmatch(_UNSUBSCRIBING_SUBJECT, sample.subject)
    return not (is_automatic or has_its_subject or re.search(_UNSUBSCRIBING_ADDRESS, " " + text(b"to")))


def _answer_keys(message_ids: bytes, addresses: list[bytes], to_anyone: bool) -> list[int]:
    keys = message_keys(message_ids)
    pairs = [key ^ address_key(address) for key in keys for address in addresses[:_MAX_ADDRESSES]]
    return pairs + keys if to_anyone else pairs
