"""Continuous measures of a message, for the Gaussian kinds."""

import math
import re
from array import array
from collections import Counter

from nbspam.features.links import link_host
from nbspam.features.vector import key_of
from nbspam.features.words import addresses, with_placeholders
from nbspam.mail.message import Message

# Counts are taken as log(1 + n) and shares as their square root, which brings both closer to a bell curve.
_COUNTS = (
    *("characters", "words", "lines", "longest-word", "mean-word-length", "mean-line-length", "longest-capital-run"),
    *("links", "link-hosts", "images", "addresses", "hidden-characters", "html-tag-kinds", "parts", "attachments"),
    *("recipients", "subject-length", "subject-exclamations", "subject-reply-marks", "sender-digits", "reply-to"),
)
_SHARES = (
    *("capitals", "digits", "punctuation", "exclamations", "questions", "currency", "non-ascii", "distinct-words"),
    *("quoted-lines", "blank-lines", "html", "subject-capitals", "subject-digits", "subject-punctuation"),
)
MEASURE_NAMES = (*(f"log-count:{name}" for name in _COUNTS), *(f"root-share:{name}" for name in _SHARES))
MEASURE_KEYS = array("Q", map(key_of, MEASURE_NAMES))
# On this grid, sums of measures and of their products are exact, so forgetting a message leaves no trace.
_STEPS = 1024


def measure(message: Message) -> list[float]:
    """The message's value of each of MEASURE_NAMES."""
    counts, shares = _counts(message), _shares(message)
    values = [math.log1p(counts[name]) for name in _COUNTS] + [math.sqrt(min(shares[name], 1)) for name in _SHARES]
    return [round(value * _STEPS) / _STEPS for value in values]


def _counts(message: Message) -> dict[str, float]:
    content, headers, subject = message.content, message.headers, message.subject
    text = content.text
    word_lengths = list(map(len, text.split()))
    lines = text.count("\n") + 1
    links = [target for target, _ in content.links] + with_placeholders(text.lower())[1]
    return {
        "characters": sum(word_lengths),
        "words": len(word_lengths),
        "lines": lines,
        "longest-word": max(word_lengths, default=0),
        "mean-word-length": sum(word_lengths) / max(len(word_lengths), 1),
        "mean-line-length": sum(word_lengths) / lines,
        "longest-capital-run": max(map(len, re.findall("[A-Z]+", text)), default=0),
        "links": len(links),
        "link-hosts": len(set(map(link_host, links))),
        "images": len(content.images),
        "addresses": len(addresses(text.lower())),
        "hidden-characters": sum(content.hidden.values()),
        "html-tag-kinds": len(content.tags),
        "parts": len(message.root.walk()),
        "attachments": len(content.attachments),
        "recipients": headers.raw(b"to").count(b"@") + headers.raw(b"cc").count(b"@"),
        "subject-length": len(subject),
        "subject-exclamations": subject.count("!"),
        "subject-reply-marks": len(re.findall(r"(?i)\b(?:re|aw|fwd?) ?:", subject)),
        "sender-digits": sum(map(str.isdigit, headers.text(b"from"))),
        "reply-to": headers.raw(b"reply-to").count(b"@"),
    }


def _shares(message: Message) -> dict[str, float]:
    text = message.content.text
    chunks, lines = text.lower().split(), text.split("\n")
    subject = _character_shares(message.subject)
    return {
        **_character_shares(text),
        **{f"subject-{name}": share for name, share in subject.items()},
        "distinct-words": len(set(chunks)) / max(len(chunks), 1),
        "quoted-lines": sum(line.startswith(">") for line in lines) / len(lines),
        "blank-lines": sum(not line.strip() for line in lines) / len(lines),
        "html": message.content.html_characters / max(len(text), 1),
    }


def _character_shares(text: str) -> dict[str, float]:
    counts = Counter("".join(text.split()))
    tests = {
        "capitals": str.isupper,
        "digits": str.isdigit,
        "punctuation": lambda character: not character.isalnum(),
        "exclamations": lambda character: character in "!！",
        "questions": lambda character: character in "?？",
        "currency": lambda character: character in "$€£¥₽₹￥",
        "non-ascii": lambda character: not character.isascii(),
    }
    total = max(counts.total(), 1)
    return {name: sum(counts[letter] for letter in filter(test, counts)) / total for name, test in tests.items()}
