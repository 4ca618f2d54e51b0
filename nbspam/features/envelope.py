"""Features of a message's envelope: its header and its structure."""

import re
from collections.abc import Callable, Iterable
from itertools import accumulate, compress, islice, starmap

from nbspam import limits
from nbspam.features.links import host_names, link_host, same_site
from nbspam.features.words import Memo, addresses, undisguised, words
from nbspam.mail.content import Content
from nbspam.mail.headers import Fields, Headers
from nbspam.mail.message import AUTHOR_FIELDS, Message
from nbspam.mail.mime import Part
from nbspam.mail.text import has_controls, header_text, in_reading_order

# Features of header fields, each named after the field that it came from.

# Written by mail stores, mail clients, providers and other filters once the label is known. A field's name is looked
# for in these, without its "x-": anywhere in it, as its start, as one of its words, and as all of it.
_LEAKING_ANYWHERE = (
    b"spam junk phish virus malware bogosity crm114 mailscanner forefront proofpoint barracuda brightmail cloudmark "
    b"verdict quarantin filterresult filter-result filteredbulk movetofolder blacklist whitelist blocklist allowlist"
).split()
_LEAKING_STARTS = tuple(
    b"mozilla gmail gm- evolution kmail offlineimap getmail sieve amavis ms-exchange pyzor razor dcc- apple-action "
    b"icl- aol-global-disposition aol-scoll ymailisg ymail-isg message-delivery recommended-action cmae cnfs ctch "
    b"purgate tm-as- tmase pmx sophos lasered declude assp canit pstn klms kse- mras vade me-vs mimecast-bulk "
    b"mimecast-impersonation amp-result text-classification sa-exim-scanned zohomail-delivery mox-reason "
    b"gnd-status gnd-cause sa-status mailcleaner popfile ifile mdav feas- mlf- bitdefender kaspersky eset".split()
)
_LEAKING_WORDS = frozenset(b"ham score scl bcl pcl bayes rbl dnsbl folder threat suspect suspected".split())
_LEAKING_NAMES = frozenset(
    b"status keywords lines content-length label uid uidl tuid imap imapbase account-key "
    b"subject old-subject original-subject".split()
)
_LEAKING_VALUES = frozenset((b"junk", b"spam", b"ham", b"inbox", b"not spam", b"not-spam", b"notspam", b"nonspam"))
# A field whose name ends in one of these words is a date. If the name only has one in it, its value decides.
_DATE_WORDS = (b"date", b"time", b"timestamp", b"datetime", b"expires", b"expiry", b"expiration")
_DATE_VALUE = rb"(?i)\d:\d\d|\d[-/.]\d\d?[-/.]\d|\d[ -][a-z]{3}[ -]\d|^\W*\d{8}"
_ADDRESS_FIELDS = frozenset(b"from to cc reply-to".split())
# A list names itself in half a dozen fields. Counting each would let its spam ride on its good name.
_PRESENCE_ONLY = frozenset(
    b"content-type in-reply-to references sender errors-to "
    b"list-archive list-help list-owner list-post list-subscribe list-unsubscribe".split()
)
_MAY_HAVE_DATE = re.compile(r"\d[-: ](?:...[ -]|..[-:])\d\d")
_SERIAL_NUMBER = re.compile(r"\d{6}")
_DATE = r"(?:[a-z]{3},? )?\d\d?[ -][a-z]{3}[ -]\d{2,4}\b.*|\d{4}-\d\d-\d\d\S*|\d\d?:\d\d:\d\d.*"
_TERM = re.compile(r"[\w$][\w$.@+-]*+")
_AUTHENTICATION = r"(?<![\w.-])(spf|dkim|dmarc|arc|iprev|compauth|auth)=([a-z]+)"
_CHARACTER_CLASSES = bytes.maketrans(
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ ", b"9" * 10 + b"a" * 26 + b"A" * 26 + b"_"
)
_CLASSES_AND_SPACES = _CHARACTER_CLASSES[:32] + b" " + _CHARACTER_CLASSES[33:]
_NOT_ASCII = bytes(range(128, 256))
_NAME_CHARACTERS = bytes.maketrans(b" ._-0123456789", b"a" * 14)
_FIELD_CHARACTERS = 400
_SHAPE_BYTES = 60
_TERMS = 12
_RECIPIENTS = 5


def fields_by_source(headers: Headers) -> tuple[Fields, Fields]:
    """The fields that the author wrote, and the rest."""
    by_author: Fields = []
    by_delivery: Fields = []
    for name, value in headers.fields:
        if name == b"received":
            # What follows the route is a queue number and a date.
            value = (value.rpartition(b";")[0] or value).partition(b" id ")[0]
        elif headers.body_charset:
            value = headers.in_utf8(value)
        (by_author if name in AUTHOR_FIELDS else by_delivery).append((name, value))
    return _bounded(by_author), _bounded(by_delivery)


def _bounded(fields: Fields) -> Fields:
    """Once the fields pass a total size, the rest are cut short. Dropping them would let long fields hide others."""
    if sum([len(value) for _, value in fields]) <= limits.WHOLE_FIELDS_BYTES:
        return fields
    sizes = accumulate(len(value) for _, value in fields)
    return [
        (name, value if size <= limits.WHOLE_FIELDS_BYTES else value[: limits.SHORT_FIELD_BYTES])
        for (name, value), size in zip(fields, sizes, strict=True)
    ]


def field_features(name: bytes, value: bytes) -> list[str]:
    """The features of any field but Received, which is read by its terms."""
    read = _READERS[name]
    found = read(value) if read else None
    if found is None:
        return []
    origin = name.decode()
    return [f"header:{origin}", *[f"{origin}:{each}" for each in found]]


def route_terms(route: bytes) -> list[str]:
    """The words and hosts of a Received field."""
    return _TERM.findall(_without_dates(route[:_FIELD_CHARACTERS].decode("latin-1").lower().partition(" id ")[0]))


def term_features(term: str) -> list[str]:
    if "." in term:
        return [f"received:{name}" for name in host_names(term.rpartition("@")[2])]
    return [f"received:{term}"] if term.isalpha() else []


def shape(value: bytes) -> str:
    """The pattern of digits, letters and punctuation, which tells the program that made a generated value."""
    return _without_repeats(value[:_SHAPE_BYTES].translate(_CHARACTER_CLASSES, _NOT_ASCII)).decode()


def shapes(chunks: Iterable[bytes], longest: int) -> set[bytes]:
    """The `shape` of each chunk, all worked out at once. The chunks must have no white space."""
    joined = b" ".join([chunk[:_SHAPE_BYTES] for chunk in chunks if len(chunk) <= longest])
    return set(_without_repeats(joined.translate(_CLASSES_AND_SPACES, _NOT_ASCII)).split())


def _without_repeats(text: bytes) -> bytes:
    """Shorten each run of one ASCII character to a single one.

    XOR with the text shifted by a byte gives zero at each repeat. A regular expression would slow `train` by over 2%.
    """
    changes = int.from_bytes(text) ^ int.from_bytes((b"\xff" + text)[:-1])
    return bytes(compress(text, changes.to_bytes(len(text))))


def _reader(name: bytes) -> Callable[[bytes], list[str] | None] | None:
    """The function that reads this field's values, or None to ignore the field. It returns None to ignore a value."""
    if _leaks_label(name) or name == b"reply-by" or _name_words(name)[-1] in _DATE_WORDS:
        return None
    if name in _PRESENCE_ONLY:
        return lambda value: []
    if name in _ADDRESS_FIELDS:
        return _address_list
    if name in (b"message-id", b"return-path"):
        return _generated_address
    if name.endswith(b"authentication-results"):
        return lambda value: list(map("=".join, re.findall(_AUTHENTICATION, value.decode("latin-1").lower())))
    if b"signature" in name or name == b"arc-seal":
        return lambda value: re.findall(r"(?:^|;) ?(d=[\w.-]{1,100})", value.decode("latin-1").lower())
    if any(word in name for word in _DATE_WORDS):
        return lambda value: None if re.search(_DATE_VALUE, value[:_FIELD_CHARACTERS]) else _terms(value)
    return _terms


def _name_words(name: bytes) -> list[bytes]:
    return name.replace(b"_", b"-").split(b"-")


def _leaks_label(name: bytes) -> bool:
    bare = name.removeprefix(b"x-")
    return (
        bare in _LEAKING_NAMES
        or (bare != name and bare.startswith(_LEAKING_STARTS))
        or not _LEAKING_WORDS.isdisjoint(_name_words(name))
        or any(map(name.__contains__, _LEAKING_ANYWHERE))
    )


_READERS = Memo(_reader, 2**12)


def _without_dates(text: str) -> str:
    return re.sub(_DATE, "", text) if _MAY_HAVE_DATE.search(text) else text


def _terms(value: bytes) -> list[str] | None:
    if value.lower() in _LEAKING_VALUES:
        return None
    terms = _TERM.findall(_without_dates(header_text(value[:_FIELD_CHARACTERS]).lower()))
    return [term for term in terms if len(term) <= 60 and not _SERIAL_NUMBER.search(term)][:_TERMS]


def _address_list(value: bytes) -> list[str]:
    written = header_text(value)
    text = undisguised(written).lower()
    found = addresses(text)
    values = [f"count:{len(found).bit_length()}", f"shape:{shape(value.lower().translate(_NAME_CHARACTERS))}"]
    if has_controls(written):
        name, bracket, rest = written[:_FIELD_CHARACTERS].partition("<")
        text = undisguised(in_reading_order(name) + bracket + rest).lower()
    text = text[:_FIELD_CHARACTERS]
    for address in found[:_RECIPIENTS]:
        user, _, host = address[-100:].partition("@")
        values += [address[-100:], f"{user}@", *(f"@{name}" for name in host_names(host))]
        text = text.replace(address, " ")
    return values + words(text)[:_TERMS]


def _generated_address(value: bytes) -> list[str]:
    serial, _, host = value.partition(b"@")
    hosts = host_names(host.decode(errors="replace").lower().strip("<> ").partition(">")[0])
    return [f"shape:{shape(serial)}", *(f"@{name}" for name in hosts)]


# Features of how a message is built: its MIME parts, attachments, markup and links.

_SHOWN_HOST = r"(?:https?://)?(?>[a-z0-9-]++\.)++[a-z]{2,}(?:/\S*)?"
_FEW_CHARACTERS = 100
_PARTS_DESCRIBED = 30
_TAGS_DESCRIBED = 60
_ADDRESSES_COMPARED = 500


def structure_features(message: Message) -> list[str]:
    content = message.content
    features = [name for part in message.root.walk()[:_PARTS_DESCRIBED] for name in _part_features(part)]
    features += [name for part in content.attachments[:_PARTS_DESCRIBED] for name in _attachment_features(part)]
    if content.encoded_blocks:
        features.append("mime:encoded-block")
    if content.tags:
        features += _html_features(content)
    return features


def _part_features(part: Part) -> list[str]:
    content_type = part.content_type[:80]
    features = [f"mime:{content_type}"]
    if charset := part.headers.charset():
        features.append(f"mime:charset:{charset[:40]}")
    if part.encoding:
        features.append(f"mime:{content_type}:{part.encoding[:20].decode('latin-1').lower()}")
    if part.children and (boundary := part.headers.parameters(b"content-type").get(b"boundary")):
        features.append(f"mime:boundary:{shape(boundary)}")
    return features


def _attachment_features(part: Part) -> list[str]:
    name = undisguised(part.headers.filename()[-200:]).lower()
    stem, dot, extension = name.rpartition(".")
    features = [f"attachment:{part.content_type[:80]}", f"attachment:size:{(part.end - part.start).bit_length()}"]
    if dot:
        features.append(f"attachment:.{extension[:10]}")
    return features + [f"attachment:name:{word}" for word in words(stem or name)[:8]]


def _html_features(content: Content) -> list[str]:
    features = [f"html:tag:{tag[:20]}" for tag in sorted(content.tags)[:_TAGS_DESCRIBED]]
    features += [f"html:hidden:{way}" for way in sorted(content.hidden)]
    if content.hidden:
        features.append(f"html:hidden:size:{sum(content.hidden.values()).bit_length() // 2}")
    if content.images and sum(map(len, content.text.split(None, _FEW_CHARACTERS))) < _FEW_CHARACTERS:
        features.append("html:image-only")
    with_addresses = dict.fromkeys((target, text) for target, text in content.links if "." in text and " " not in text)
    if any(starmap(_names_another_host, islice(with_addresses, _ADDRESSES_COMPARED))):
        features.append("html:link-names-another-host")
    return features


def _names_another_host(target: str, text: str) -> bool:
    if not target.lstrip()[:4].lower().startswith(("http", "//")):
        return False
    if not re.fullmatch(_SHOWN_HOST, text[:300].lower()):
        return False
    # What is shown may be a wrapped link too.
    return not same_site(link_host(text), link_host(target))
