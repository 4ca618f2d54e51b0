"""What makes two copies the same message.

Models store identities, so nothing here may change its result: a message with a new identity would be learnt twice and
could not be forgotten. That is why the subject is read here and not by the code that makes features, which is free to
get better. tests/mail/test_identity.py holds frozen values.
"""

import re
from hashlib import blake2b

from nbspam.mail.mime import Part
from nbspam.mail.text import charset_runs

# What the author wrote, which delivery leaves alone.
_FIELDS = frozenset(
    b"from to cc reply-to date message-id content-type content-transfer-encoding content-disposition".split()
)
_SPAM_TAG = (
    r"(?i)(?:[\[{(<]\W{0,5}+(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)"
    r"(?:[\W\d_][^\]})>]{0,20}?)??[\]})>]|(?<!\*)\*++ ?(?:spam|junk)(?: ?\(?[\d.]++\)?)? ?\*++):? *+"
)


def identity(root: Part) -> int:
    """64 bits that stay the same when the message is delivered, filed, flagged or saved another way."""
    fields = sorted([field for field in root.headers.fields if field[0] in _FIELDS])
    subject = _subject(root.headers.raw(b"subject"))
    digest = blake2b(b"\n".join([subject.encode(), *map(b":".join, fields), b"\n"]), digest_size=8)
    digest.update(root.data[root.start : root.end].rstrip())
    return int.from_bytes(digest.digest())


def _subject(value: bytes) -> str:
    """The subject without another filter's tag, which may lie inside an encoded word."""
    subject = "".join(map(_decoded, charset_runs(value))) if b"=?" in value else value.decode("utf-8", "replace")
    if "spam" in subject.lower() or "junk" in subject.lower():
        subject = re.sub(_SPAM_TAG, "", subject)
    return subject.strip()


def _decoded(run: tuple[str, bytes]) -> str:
    import webencodings

    encoding = webencodings.lookup(run[0])
    return str(webencodings.decode(run[1], encoding if encoding and encoding.name != "replacement" else "utf-8")[0])


def short_id(known_as: int) -> str:
    """The start of an identity, for people to type."""
    return f"{known_as:016x}"[:8]
