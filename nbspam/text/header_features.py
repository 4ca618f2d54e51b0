"""Features of header fields, each named after the field that it came from."""

import re

from nbspam.mail.decoding import header_text
from nbspam.text.hosts import host_names
from nbspam.text.words import addresses, undisguised, words

# Written by mail stores, mail clients and other filters once the label is known, or nothing but a date.
_IGNORED_FIELD = re.compile(
    rb"spam|junk|phish|bogosity|crm114|mailscanner|forefront|proofpoint|barracuda|virus|date|time|expir|reply-by"
    rb"|^(?:x-)?(?:status|keywords|lines|content-length|label|folder|uidl?|tuid|imap|imapbase|account-key|subject)$"
    rb"|^x-(?:mozilla|gmail|gm-|evolution|kmail|offlineimap|getmail|sieve|amavis|quarantine|ms-exchange|pyzor|razor)"
    rb"|^(?:old|x-original)-subject$"
)
_ADDRESS_FIELDS = frozenset(b"from to cc reply-to".split())
# A list names itself in half a dozen fields. Counting each would let its spam ride on its good name.
_PRESENCE_ONLY = frozenset(
    b"content-type in-reply-to references sender errors-to "
    b"list-archive list-help list-owner list-post list-subscribe list-unsubscribe".split()
)
_DATE = re.compile(r"(?:[a-z]{3},? )?\d\d?[ -][a-z]{3}[ -]\d{2,4}\b.*|\d{4}-\d\d-\d\d\S*|\d\d?:\d\d:\d\d.*")
_TERM = re.compile(r"[\w$][\w$.@+-]*+")
_AUTHENTICATION = r"(?<![\w.-])(spf|dkim|dmarc|arc|iprev|compauth|auth)=([a-z]+)"
_SHAPES = bytes.maketrans(
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ ", b"9" * 10 + b"a" * 26 + b"A" * 26 + b"_"
)
_REPEATS = re.compile(r"(.)\1+")
_FIELD_CHARACTERS = 400
_TERMS = 12
_RECIPIENTS = 5


def field_features(name: bytes, value: bytes) -> list[str]:
    if _IGNORED_FIELD.search(name):
        return []
    origin = name.decode()
    if name == b"received":
        values = _received(value)
    elif name in _ADDRESS_FIELDS:
        values = _address_list(value)
    elif name in (b"message-id", b"return-path"):
        values = _generated_address(value)
    elif name.endswith(b"authentication-results"):
        values = list(map("=".join, re.findall(_AUTHENTICATION, value.decode("latin-1").lower())))
    elif b"signature" in name or name == b"arc-seal":
        values = re.findall(r"(?:^|;) ?(d=[\w.-]{1,100})", value.decode("latin-1").lower())
    elif name in _PRESENCE_ONLY:
        values = []
    else:
        values = _terms(header_text(value[:_FIELD_CHARACTERS]).lower())
    return [f"header:{origin}", *(f"{origin}:{value}" for value in values)]


def shape(value: bytes) -> str:
    """The pattern of digits, letters and punctuation, which tells the program that made a generated value."""
    return _REPEATS.sub(r"\1", value[:60].translate(_SHAPES).decode("ascii", "ignore"))


def _terms(text: str) -> list[str]:
    # Long runs of digits are serial numbers and time stamps.
    terms = _TERM.findall(_DATE.sub("", text))
    return [term for term in terms if len(term) <= 60 and not re.search(r"\d{6}", term)][:_TERMS]


def _received(value: bytes) -> list[str]:
    values = []
    route = (value.rpartition(b";")[0] or value)[:_FIELD_CHARACTERS].decode("latin-1").lower()
    for term in _TERM.findall(_DATE.sub("", route.partition(" id ")[0])):
        if "." in term:
            values += host_names(term.rpartition("@")[2])
        elif term.isalpha():
            values.append(term)
    return values


def _address_list(value: bytes) -> list[str]:
    text = undisguised(header_text(value)).lower()
    found = addresses(text)
    values = [f"count:{len(found).bit_length()}", f"shape:{shape(re.sub(rb'[A-Za-z0-9 ._-]+', b'a', value[:200]))}"]
    text = text[:_FIELD_CHARACTERS]
    for address in found[:_RECIPIENTS]:
        user, _, host = address[-100:].partition("@")
        values += [address[-100:], f"{user}@", *(f"@{name}" for name in host_names(host))]
        text = text.replace(address, " ")
    return values + words(text)[:_TERMS]


def _generated_address(value: bytes) -> list[str]:
    serial, _, host = value.partition(b"@")
    hosts = host_names(host.decode("latin-1").lower().strip("<> ").partition(">")[0])
    return [f"shape:{shape(serial)}", *(f"@{name}" for name in hosts)]
