"""What a folder's name says of the mail in it."""

import base64
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache

from nbspam.settings import HAM, SPAM
from nbspam.stores import folder_names as names

SKIP = "skip"
# Why a folder is skipped.
SENT, TRASH, DOUBTFUL, OTHER = "sent", "trash", "doubtful", "other"

GMAIL_FOLDERS = "[Gmail]", "[Google Mail]"

_FILE_SUFFIXES = re.compile(r"(?i)(?:\.(?:gz|bz2|xz|zst|lz4|tar|tgz|tbz2?|txz|mbox|mbx|sbd))+$")
_NEUTRAL_WORDS = frozenset(names.NEUTRAL_WORDS.split())
# Programs, lists and words that only have it in their name.
_ABOUT_SPAM = "antispam|nbspam|rspam|spam(?:assassin|bayes|cop|haus|probe|dyke|alot)|junk(?:yard|ie|et)"
# Gmail's labels say where a message is, and every message is in All Mail.
_NOT_A_PLACE = re.compile(r"(?i)inbox|archived|opened|unread|important|starred|category .*")


def _words(name: str) -> list[str]:
    """Without case, accents or numbers, such as that in the public corpora's `spam_2`."""
    return re.findall(r"[^\W\d_]+", without_accents(name.casefold()).replace("ı", "i"))


def _comparable(words: list[str]) -> str:
    return "".join(word.removesuffix("s") for word in words)


def without_accents(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


@cache
def _known_names() -> dict[str, str]:
    lists = {
        SPAM: names.SPAM_NAMES,
        HAM: names.HAM_NAMES,
        SENT: names.SENT_NAMES,
        TRASH: names.TRASH_NAMES,
        DOUBTFUL: names.DOUBTFUL_NAMES,
        OTHER: names.OTHER_SKIPPED_NAMES,
    }
    return {_comparable(_words(name)): meaning for meaning, text in lists.items() for name in text.split(",")}


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> str | None:
    """Spam, ham, a reason to skip the folder, or None for an ordinary name."""
    words = _words(name)
    for each in (words, [word for word in words if word not in _NEUTRAL_WORDS]):
        if known := _known_names().get(_comparable(each)):
            return known
    joined = "".join(words)
    if not re.search("spam|junk|ham|quarantin|phish", joined) or re.search(_ABOUT_SPAM, joined):
        return None
    around = f"(?:{'|'.join([*names.QUALIFIERS.split(), *_NEUTRAL_WORDS])}){{0,4}}"
    if found := re.fullmatch(f"{around}(?:((?:not?|non)(?:spam|junk)|ham)|spam|junk)s?{around}", joined):
        return HAM if found[1] else SPAM
    return DOUBTFUL if re.search("spam|junk|quarantin|phish", joined) else None


@lru_cache(maxsize=4096)
def name_parts(file_name: str) -> tuple[str, ...]:
    """The folder names in one file or directory name, such as `.INBOX.&BCEEPwQwBDw-` or `Junk.mbox.gz`."""
    parts = _FILE_SUFFIXES.sub("", file_name).split(".")
    return tuple(from_modified_utf7(part) for part in parts if part)


def from_modified_utf7(name: str) -> str:
    return re.sub(r"&([A-Za-z0-9+,]*)-", _decoded_run, name)


def to_modified_utf7(name: str) -> str:
    return re.sub(r"&|[^ -~]+", _encoded_run, name)


def _encoded_run(run: re.Match[str]) -> str:
    encoded = b"" if run[0] == "&" else base64.b64encode(run[0].encode("utf-16-be", "replace"), altchars=b"+,")
    return f"&{encoded.decode().rstrip('=')}-"


def _decoded_run(run: re.Match[str]) -> str:
    try:
        return base64.b64decode(run[1] + "==", altchars=b"+,").decode("utf-16-be") or "&"
    except ValueError:
        return run[0]


def role_of(folder: Sequence[str], overrides: Mapping[str, str] | None = None) -> str | None:
    """The role of the innermost name that has one. An override names a folder, or the end of its path."""
    for depth in range(len(folder), 0, -1):
        for pattern, role in (overrides or {}).items():
            if _ends_with(folder[:depth], pattern):
                return role
        if meaning := _meaning_at(folder, depth):
            return meaning if meaning in (SPAM, HAM) else SKIP
    return None


def with_special_uses(
    folder: tuple[str, ...], uses: Mapping[tuple[str, ...], str], overrides: Iterable[str] = ()
) -> tuple[str, ...]:
    """The names to judge a folder by: what its store says it is for outranks its name, and an override both."""
    return tuple(
        name if any(_ends_with(folder[:depth], pattern) for pattern in overrides) else uses.get(folder[:depth], name)
        for depth, name in enumerate(folder, 1)
    )


def purpose_of(folder: Sequence[str]) -> str | None:
    """The meaning of the innermost name that has one."""
    return next(filter(None, (_meaning_at(folder, depth) for depth in range(len(folder), 0, -1))), None)


def _meaning_at(folder: Sequence[str], depth: int) -> str | None:
    """Those of Gmail's own folders whose names say nothing, such as Important in any language, show others' mail."""
    is_gmails = depth > 1 and folder[depth - 2] in GMAIL_FOLDERS
    return meaning_of(folder[depth - 1]) or (OTHER if is_gmails else None)


def is_archive(folder: Sequence[str]) -> bool:
    """Whether it is where a client's Archive key puts mail, which may be a folder for each year or month."""
    innermost = next((words for name in reversed(folder) if (words := _words(name))), [])
    return _comparable(innermost) in {_comparable(_words(name)) for name in names.ARCHIVE_NAMES.split(",")}


def names_folder(pattern: str, folder: Sequence[str]) -> bool:
    """Whether an override names this folder or one around it."""
    return any(_ends_with(folder[: depth + 1], pattern) for depth in range(len(folder)))


def _ends_with(folder: Sequence[str], pattern: str) -> bool:
    wanted = [part.casefold() for piece in pattern.split("/") for part in name_parts(piece)]
    return bool(wanted) and [name.casefold() for name in folder[-len(wanted) :]] == wanted


def gmail_folder(labels: str) -> str:
    """The one of a Takeout message's labels that decides its class."""
    # A label such as IMAP_NonJunk is a keyword, which a client's own filter may have left.
    every_name = [name.strip(' "') for name in labels.split(",")]
    given = [name for name in every_name if name and not name.upper().startswith("IMAP_")]
    for role in (SPAM, SKIP):
        for name in given:
            if role_of([name]) == role and _words(name) != ["all", "mail"]:
                return name
    return next((name for name in given if not _NOT_A_PLACE.fullmatch(name) and not role_of([name])), "Inbox")
