"""The textbook pipeline, up to stemming. No step looks past white space, so it works on one chunk at a time."""

import re
import unicodedata

from nbspam import limits
from nbspam.memo import Memo
from nbspam.text.disguises import one_alphabet, plain_letters

_URL = re.compile(r"(?:(?:https?|ftp)://|(?<![a-z0-9@.])www\.(?=[a-z0-9]))[!-~]*+")
_ADDRESS = re.compile(r"(?<![a-z0-9_.+=%-])[a-z0-9_.+=%-]++@[a-z0-9][a-z0-9.-]*+")
_DIGITS = re.compile(r"\d+")
_ASCII_LETTERS = re.compile(r"[a-z]+")
_UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO"),
    *("THAI", "LAO", "KHMER", "MYANMAR"),
)


def undisguised(chunk: str) -> str:
    return chunk if chunk.isascii() else one_alphabet(plain_letters(chunk))


def urls(lowered: str) -> list[str]:
    return _URL.findall(lowered) if "://" in lowered or "www." in lowered else []


def addresses(lowered: str) -> list[str]:
    return _ADDRESS.findall(lowered) if "@" in lowered else []


def words(lowered: str) -> list[str]:
    """The unstemmed words of undisguised, lower-case text."""
    if "://" in lowered or "www." in lowered:
        lowered = _URL.sub("httpaddr", lowered)
    if "@" in lowered:
        lowered = _ADDRESS.sub("emailaddr", lowered)
    if not lowered.isalpha():
        lowered = _DIGITS.sub("number", lowered).replace("$", "dollar")
    found = _ASCII_LETTERS.findall(lowered) if lowered.isascii() else _words_of_any_script(lowered)
    if len(lowered) > limits.WORD_CHARACTERS:
        return [word for word in found if len(word) <= limits.WORD_CHARACTERS]
    return found


def _letter_kind(code: int) -> str:
    character = chr(code)
    # Indic scripts and Thai write their vowels as marks.
    if unicodedata.category(character)[0] not in "LM":
        return " "
    return "u" if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else "s"


_LETTER_KINDS = Memo(_letter_kind)


def _words_of_any_script(text: str) -> list[str]:
    found = []
    for run in re.finditer("s+|u+", text.translate(_LETTER_KINDS)):
        start, end = run.span()
        if run[0][0] == "u" and end - start > 1:
            found += [text[index : index + 2] for index in range(start, end - 1)]
        else:
            found.append(text[start:end])
    return found
