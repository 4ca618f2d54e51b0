"""What makes two copies the same message.

Models store identities, so nothing here may change its result: a message with a new identity would be learnt twice and
could not be forgotten. That is why the subject is decoded here and not by the code that makes features, which is free
to get better. tests/mail/test_identity.py holds frozen values.
"""

from hashlib import blake2b

from nbspam.mail.message import AUTHOR_FIELDS, untagged
from nbspam.mail.mime import Part
from nbspam.mail.text import charset_runs

_FIELDS = AUTHOR_FIELDS - {b"subject"}


def identity(root: Part) -> int:
    """64 bits that stay the same when the message is delivered, filed, flagged or saved another way."""
    fields = sorted([field for field in root.headers.fields if field[0] in _FIELDS])
    subject = untagged(_decoded(root.headers.raw(b"subject")))
    digest = blake2b(b"\n".join([subject.encode(), *map(b":".join, fields), b"\n"]), digest_size=8)
    digest.update(root.data[root.start : root.end].rstrip())
    return int.from_bytes(digest.digest())


def _decoded(subject: bytes) -> str:
    if b"=?" not in subject:
        return subject.decode("utf-8", "replace")
    import webencodings

    texts = []
    for label, data in charset_runs(subject):
        encoding = webencodings.lookup(label)
        text, _ = webencodings.decode(data, encoding if encoding and encoding.name != "replacement" else "utf-8")
        texts.append(text)
    return "".join(texts)


def short_id(known_as: int) -> str:
    """The start of an identity, for people to type."""
    return f"{known_as:016x}"[:8]
