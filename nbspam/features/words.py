"""From text to words: undoing disguises, the textbook pipeline, and stemming."""

from __future__ import annotations

import os
import re
import unicodedata
from functools import cache
from itertools import pairwise

import Stemmer

from nbspam import limits
from nbspam.errors import SettingsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    Key = TypeVar("Key")
    Value = TypeVar("Value")


class Memo(dict["Key", "Value"]):
    """A cache that `map` and `str.translate` can read at the speed of a dict.

    It computes the value of a missing key, and starts afresh when the keys' `cost` adds up to `capacity`.
    """

    __slots__ = ("_capacity", "_compute", "_cost", "_used")

    def __init__(
        self, compute: Callable[[Key], Value], capacity: int = 2**16, cost: Callable[[Key], int] = lambda key: 1
    ) -> None:
        self._compute, self._capacity, self._cost = compute, capacity, cost
        self._used = 0

    def __missing__(self, key: Key) -> Value:
        if self._used >= self._capacity:
            self.clear()
            self._used = 0
        self._used += self._cost(key)
        value = self[key] = self._compute(key)
        return value


# Undo the ways of writing a word so that a reader sees it and a filter does not.

_BLANK_NAMES = ("VARIATION SELECTOR", "HANGUL FILLER", "SEONG FILLER", "GRAPHEME JOINER", "BRAILLE PATTERN BLANK")
_STYLED_LETTER = r"(?:LATIN LETTER SMALL CAPITAL|NEGATIVE (?:CIRCLED|SQUARED) LATIN CAPITAL LETTER) ([A-Z])"
_ALPHABETS = {"LATIN": "L", "CYRILLIC": "C", "GREEK": "G", "ARMENIAN": "A", "CHEROKEE": "K"}
_TONES = "\u0300\u0301\u0302\u0303\u0304\u030c"
# In terms of _mark_role: a general mark, a tone on anything but an accented letter, a script's mark outside it.
_STRAY_MARK = r"g|(?<![at])t|(?<![sm])m"
_REMOVABLE_MARKS = r"(?<![sm])[gtm]++|[gt]++"
_LONGEST_EXPANSION = 4
_LONGEST_MARK_RUN = 30  # Unicode's own bound for stream-safe text; normalising is quadratic in such a run.


def _plain_character(code: int) -> str:
    character = chr(code)
    if code < 0x80:
        return character
    name = unicodedata.name(character, "")
    if unicodedata.category(character) in ("Cf", "Cs") or any(map(name.__contains__, _BLANK_NAMES)):
        return ""
    if "CAPITAL" in name and (styled := re.fullmatch(_STYLED_LETTER, name)):
        return styled[1].lower()
    # ™ and ㈱ would spell out as letters and join the word before them, and one Arabic ligature is a whole sentence.
    longest = 1 if unicodedata.category(character) == "So" else _LONGEST_EXPANSION
    return " " if len(unicodedata.normalize("NFKC", character)) > longest else character


def _mark_role(code: int) -> str:
    """A letter that stands for the character in the patterns of marks above, or a space if it has no role.

    The marks are t for a tone, g for a general one, and m for one that belongs to a script. The letters are a for an
    accented Latin one, and s for one of a script that has marks.
    """
    character = chr(code)
    # Some characters are not marks themselves, but decompose into them.
    first = unicodedata.normalize("NFKD", character)[0]
    name = unicodedata.name(first, "")
    if unicodedata.category(first)[0] == "M":
        if first in _TONES:
            return "t"
        return "g" if name.startswith("COMBINING") and "KATAKANA" not in name else "m"
    if name.startswith("LATIN"):
        return " " if unicodedata.normalize("NFKC", character).isascii() else "a"
    return "s" if character.isalpha() and not name.startswith((*_ALPHABETS, "CJK")) else " "


def _alphabet(code: int) -> str:
    """The initial of the letter's alphabet, if it is one of those that resemble each other."""
    name = unicodedata.name(chr(code), "")
    return _ALPHABETS.get(name.partition(" ")[0], " ") if chr(code).isalpha() else " "


@cache
def _confusables() -> dict[str, list[dict[str, str]]]:
    """Read from the package's file, since its own loader takes 35 ms to import an HTTP client."""
    import json

    import confusable_homoglyphs

    with open(os.path.join(confusable_homoglyphs.__path__[0], "confusables.json"), "rb") as file:
        confusables: dict[str, list[dict[str, str]]] = json.load(file)
    return confusables


def _twin(wanted: tuple[str, str]) -> str:
    """The letter of an alphabet that looks like this one, or ""."""
    letter, initial = wanted
    if _INITIALS[ord(letter)] == initial:
        return letter
    twins = [entry["c"] for entry in _confusables().get(letter, ())]
    twins += [entry["c"] for twin in twins for entry in _confusables().get(twin, ())]
    twins = [twin.translate(_PLAIN).replace("ĸ", "k") for twin in twins if len(twin) == 1]
    twins = [twin for twin in twins if twin and _INITIALS[ord(twin)] == initial and (initial != "L" or twin.isascii())]
    return min(twins, key=lambda twin: (twin.isupper() != letter.isupper(), twin), default="")


_PLAIN = Memo(_plain_character)
_INITIALS = Memo(_alphabet)
_TWINS = Memo(_twin)
_MARK_ROLES = Memo(_mark_role)


def _plain_letters(text: str) -> str:
    """Drop invisible characters and stray marks, and write styled and full-width letters as ordinary ones."""
    text = text.translate(_PLAIN)
    if not text.translate(_MARK_ROLES).strip(" as") and unicodedata.is_normalized("NFKC", text):
        return text
    text = _without(rf"[gtm]{{{_LONGEST_MARK_RUN},}}", text)
    composed = unicodedata.normalize("NFKC", text)
    if not re.search(_STRAY_MARK, composed.translate(_MARK_ROLES)):
        return composed
    # Among stray marks, one that happens to make a real letter is no accent either.
    return _without(_REMOVABLE_MARKS, unicodedata.normalize("NFKC", _without(_REMOVABLE_MARKS, text)))


def _without(marks: str, text: str) -> str:
    return "".join(_split(marks, _MARK_ROLES, text)[::2])


def _split(pattern: str, roles: Memo[int, str], text: str) -> list[str]:
    """The text between matches, and the matches, in turn. The pattern is in terms of the characters' roles."""
    edges = [edge for found in re.finditer(pattern, text.translate(roles)) for edge in found.span()]
    return [text[start:end] for start, end in pairwise([0, *edges, len(text)])]


def _one_alphabet(text: str) -> str:
    """Respell each word that mixes alphabets in one of them, if it looks the same that way."""
    initials = text.translate(_INITIALS)
    if len(set(initials) - {" "}) < 2:
        return text
    letters = list(text)
    for word in re.finditer(r"\S+", initials):
        if len(alphabets := set(word[0])) < 2:
            continue
        for initial in sorted(alphabets, key=lambda initial: (-word[0].count(initial), initial != "L", initial)):
            twins = [_TWINS[letter, initial] for letter in text[word.start() : word.end()]]
            if all(twins):
                letters[word.start() : word.end()] = twins
                break
    return "".join(letters)


# The textbook pipeline up to stemming: undisguise, lower-case, put in placeholders, and split into words.

# Each pattern starts with a literal, which a search skips to many times faster than it tries alternatives.
_URLS = {
    "http": r"(https?://[!-~]*+)",
    "ftp://": r"(ftp://[!-~]*+)",
    "www.": r"(www\.(?<![a-z0-9@.]www\.)[a-z0-9][!-~]*+)",
}
_DOMAIN = re.compile(r"(@(?<=[a-z0-9_.+=%-]@)[a-z0-9][a-z0-9.-]*+)")
_USER_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_.+=%-"
# An address in any script (RFC 6531), in terms of _address_role.
# Chinese and Thai run on around an address, so a name is in such a script or free of it.
_WIDE_LABEL = r"(?:[al][al-]{0,62}+|u{1,20}+)"
_WIDE_ADDRESS = (
    r"(?:(?<![al.+-])[al.+-]++|(?<!u)u{1,20}+)"
    rf"@(?:(?>{_WIDE_LABEL}\.(?=[al]|u{{1,20}}\.|u{{2,4}}(?!u)))++{_WIDE_LABEL}|(?<=[al.+-]@)a[a.-]*+)"
)
_ASCII_UP_TO_MORE = r"@[!-?A-~]*+[^\0-\x7f]"
_DIGITS = re.compile(r"\d+")
_ASCII_LETTERS = re.compile(r"[a-z]+")
_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "$" else 32 for byte in range(256))
_UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO"),
    *("THAI", "LAO", "KHMER", "MYANMAR"),
)


def undisguised(chunk: str) -> str:
    return chunk if chunk.isascii() else _one_alphabet(_plain_letters(chunk))


def addresses(lowered: str) -> list[str]:
    if _may_have_wide_address(lowered):
        return _split(_WIDE_ADDRESS, _ADDRESS_ROLES, lowered)[1::2]
    parts = _DOMAIN.split(lowered)
    users = [before[len(before.rstrip(_USER_CHARACTERS)) :] for before in parts[:-1:2]]
    return [user + domain for user, domain in zip(users, parts[1::2], strict=True) if user]


def with_placeholders(lowered: str) -> tuple[str, list[str]]:
    """The text with "httpaddr" for each URL and "emailaddr" for each address, and the URLs."""
    urls: list[str] = []
    for sign, pattern in _URLS.items():
        if sign in lowered:
            parts = re.split(pattern, lowered)
            urls += parts[1::2]
            lowered = "httpaddr".join(parts[::2])
    if _may_have_wide_address(lowered):
        lowered = "emailaddr".join(_split(_WIDE_ADDRESS, _ADDRESS_ROLES, lowered)[::2])
    elif "@" in lowered:
        *befores, last = _DOMAIN.split(lowered)[::2]
        lowered = "emailaddr".join([*(before.rstrip(_USER_CHARACTERS) for before in befores), last])
    return lowered, urls[: limits.LINKS]


def _may_have_wide_address(text: str) -> bool:
    """Whether anything but ASCII touches an address. If not, they can be found many times faster."""
    if text.isascii() or "@" not in text:
        return False
    return bool(re.search(_ASCII_UP_TO_MORE, text) or re.search(_ASCII_UP_TO_MORE, text[::-1]))


def _address_role(code: int) -> str:
    """What stands for the character in _WIDE_ADDRESS.

    That is a for an ASCII letter or digit, u for a letter of an unspaced script, and l for any other letter.
    """
    character = chr(code)
    if character.isascii():
        if character in "@.-":
            return character
        if character in "_+=%":
            return "+"
        return "a" if character.isalnum() else " "
    return _letter_kind(code).replace("s", "l")


def pieces(lowered: str) -> list[str]:
    """A quick first split, at ASCII punctuation. Most pieces are one word, and `words` settles the rest."""
    return lowered.encode().translate(_SEPARATORS).decode().split()


def words(lowered: str) -> list[str]:
    """The unstemmed words of undisguised, lower-case text, with "number" for digits and "dollar" for $."""
    if lowered.isalpha():
        if lowered.isascii() and len(lowered) <= limits.WORD_CHARACTERS:
            return [lowered]
    else:
        lowered = _DIGITS.sub("number", lowered).replace("$", "dollar")
    found = _ASCII_LETTERS.findall(lowered) if lowered.isascii() else _words_of_any_script(lowered)
    if len(lowered) > limits.WORD_CHARACTERS:
        return [word for word in found if len(word) <= limits.WORD_CHARACTERS]
    return found


def _letter_kind(code: int) -> str:
    """s for a letter of a script that puts spaces between words, u for one of an unspaced script, or else a space."""
    character = chr(code)
    # Indic scripts and Thai write their vowels as marks.
    if unicodedata.category(character)[0] not in "LM":
        return " "
    return "u" if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else "s"


_LETTER_KINDS = Memo(_letter_kind)
_ADDRESS_ROLES = Memo(_address_role)


def _words_of_any_script(text: str) -> list[str]:
    found = []
    for run in re.finditer("s+|u+", text.translate(_LETTER_KINDS)):
        start, end = run.span()
        if run[0][0] == "u" and end - start > 1:
            found += [text[index : index + 2] for index in range(start, end - 1)]
        else:
            found.append(text[start:end])
    return found


# Stemmers by name.


def check_stemmer(name: str) -> None:
    names = ["porter", "nltk", "none", *(other for other in Stemmer.algorithms() if other != "porter")]
    if name not in names:
        raise SettingsError(f"there is no stemmer {name!r}; choose from {', '.join(names)}")


def stemmer(name: str) -> Callable[[str], str]:
    check_stemmer(name)
    stem: Callable[[str], str]
    if name == "none":
        stem = str
    elif name == "nltk":
        from nltk.stem.porter import PorterStemmer

        stem = PorterStemmer(PorterStemmer.ORIGINAL_ALGORITHM).stem
    else:
        stem = Stemmer.Stemmer(name, 0).stemWord
    return stem


def library_versions(stemmer: str) -> dict[str, str]:
    """The versions of the libraries that shape features. Other versions may give other features."""
    from importlib.metadata import version

    from lxml.etree import LIBXML_VERSION

    versions = {"libxml2": ".".join(map(str, LIBXML_VERSION))}
    if package := {"none": None, "nltk": "nltk"}.get(stemmer, "PyStemmer"):
        versions[package] = version(package)
    return versions
