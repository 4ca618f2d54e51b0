"""Which class each value in a table's label column stands for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from nbspam.settings import HAM, SPAM
from nbspam.stores.folder_classes import FolderClasses, is_one_slip_from
from nbspam.stores.roles import meaning_of

MAX_LABEL_CHARACTERS = 64
_GOOD = frozenset("legit legitimate good genuine normal benign clean".split())
# In a pair of labels, these stand for ham and spam too. Beside spam, phishing is a class of its own.
_SAFE = _GOOD | frozenset("safe valid real harmless innocent trusted regular wanted ok".split())
_BAD = frozenset(
    """phishing phish smishing smish scam fraud fraudulent malicious malware unsafe suspicious dangerous harmful bad
    fake unwanted unsolicited spammy""".split()
)
_NOUNS = frozenset("e email emails mail mails message messages msg sms text comment url".split())
_YES = frozenset("1 true yes y t wahr ja vrai oui verdadero".split())
_NO = frozenset("0 -1 false no n f falsch nein faux non falso".split())
_MISSING = frozenset("? - na n/a #n/a nan <na> none null unknown unsure unlabelled unlabeled".split())


def label_value(cell: str) -> str:
    """One spelling for SPAM and spam, or 1.0 and 1; "" for a missing value."""
    value = " ".join(unicodedata.normalize("NFKC", cell).strip().strip("\"'").casefold().split())
    if whole := re.fullmatch(r"\+?(-?\d+)(?:[.,]0*)?(?:e\+?0+)?", value):
        return whole[1]
    return "" if value in _MISSING else value


def spam_or_ham(value: str) -> str | None:
    """If the value is a word for one of them, as a folder's name might be."""
    if len(value) > MAX_LABEL_CHARACTERS or any(map(str.isdigit, value)):
        return None
    meaning = HAM if value in _GOOD else meaning_of(value)
    return meaning if meaning in (SPAM, HAM) else None


def pair_of_classes(values: Counter[str]) -> dict[str, str]:
    """The classes of those that are bad or good, if there are but two labels, such as Phishing Email and Safe Email."""
    usual = [value for value, count in values.items() if count > 1 or len(values) <= 2]
    pair = {value: label for value in usual if (label := bad_or_good(value))} if len(usual) <= 2 else {}
    return pair if len(set(pair.values())) == len(pair) else {}


def bad_or_good(value: str) -> str | None:
    """Spam or ham, by a wider choice of words than `spam_or_ham` takes."""
    name = "".join(word for word in re.findall(r"[^\W_]+", value) if word not in _NOUNS)
    if re.sub("^no[nt]?", "", name) in _BAD:
        return SPAM if name in _BAD else HAM
    return spam_or_ham(value) or (HAM if name in _SAFE else spam_or_ham(name))


def is_yes_or_no(value: str) -> bool:
    return value in _YES or value in _NO


def classes_of(values: Counter[str], heading: str, roles: Mapping[str, str]) -> dict[str, str]:
    """Leaves out the values that look like mistakes, since a slip must not start a class."""
    given = {label_value(name): role for name, role in roles.items()}
    words = pair_of_classes(values) | {value: label for value in values if (label := spam_or_ham(value))}
    others = sorted(values.keys() - words.keys())
    flags = set(filter(is_yes_or_no, others))
    rest = Counter({value: values[value] for value in others if value not in flags})
    # Among 0, 1 and 2, or -1, 0 and 1, a number is only a class's name.
    has_third_number = {"0", "-1"} <= flags or any(value.isdigit() and count > 1 for value, count in rest.items())
    if not has_third_number and 2 * rest.total() < values.total():
        asks_for_ham = spam_or_ham(re.sub(r"^is[\W_]*", "", heading.casefold())) == HAM
        words |= {value: SPAM if (value in _YES) != asks_for_ham else HAM for value in flags}
    names = FolderClasses()
    named = {
        value: names.name((value.replace("-", "minus ", value.startswith("-")),)) or HAM
        for value in others
        if value not in words and not (words and (values[value] == 1 or _is_slip(value)))
    }
    return words | named | {value: given[value] for value in values if value in given}


def _is_slip(value: str) -> bool:
    return is_one_slip_from(value, SPAM) or is_one_slip_from(value, HAM)
