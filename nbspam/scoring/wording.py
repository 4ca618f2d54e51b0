"""Features as a person would name them: their groups, their spelling, and which of them say the same thing."""

import re
from collections.abc import Callable, Iterable

WORDS, HEADER, LINKS, STRUCTURE = GROUPS = "words", "header", "links", "structure"
# A feature's source is what stands before the colon in its name. A source that is not here is a field of the header.
_GROUP_OF_SOURCE = {
    **dict.fromkeys(["", "raw", "prefix", "shape", "subject"], WORDS),
    **dict.fromkeys(["link", "image"], LINKS),
    **dict.fromkeys(["mime", "html", "attachment"], STRUCTURE),
}
# How to show the words that stand for links, addresses and numbers. Of two that begin alike, the longer must be first.
_PLACEHOLDERS = {
    "httpaddr": "[link]",
    "emailaddr": "[address]",
    "dollarnumber": "$[number]",
    "dollarnumb": "$[number]",
    "dollar": "$",
    "number": "[number]",
}
# A name is described by the first of these that it begins with. The rest of the name goes in the braces.
_PATTERNS = {
    "raw:": "{}",
    "prefix:": "{}...",
    "shape:": "text of the form {}",
    "subject:raw:": "{} (in the subject)",
    "link:path:": "link with /{}",
    "link:scheme:": "{}: link",
    "link:has:": "link with a {}",
    "link:": "link to {}",
    "image:path:": "image with /{}",
    "image:scheme:": "{}: image",
    "image:has:": "image with a {}",
    "image:": "image from {}",
    "mime:charset:": "character set {}",
    "mime:boundary:": "parts divided by {}",
    "mime:encoded-block": "encoded block in the text",
    "mime:": "{} part",
    "attachment:name:": "attachment named {}",
    "attachment:size:": "attachment of about 2^{} bytes",
    "attachment:": "{} attachment",
    "html:tag:": "HTML tag <{}>",
    "html:hidden:size:": "hidden text (size {})",
    "html:hidden:": "hidden text ({})",
    "html:image-only": "only images, no text",
    "html:link-names-another-host": "link that shows another site",
}
_LIST_FIELDS = ("list-", "x-mailman", "x-beenthere", "mailing-list", "x-mailing-list")
_EVERY_PAGES_TAGS = ("html:tag:html", "html:tag:head", "html:tag:body")


def group_of(name: str) -> str:
    return _GROUP_OF_SOURCE.get(_split(name)[0], HEADER)


class Wording:
    """`chunks` are pieces of text as they were written, the commonest first. They say how to spell a stem."""

    def __init__(self, stem: Callable[[str], str], chunks: Iterable[str]) -> None:
        self._stem = stem
        self._spellings: dict[str, str] = {}
        self._stems_by_prefix: dict[str, str] = {}
        for word in (word for chunk in chunks for word in _words(chunk)):
            self._spellings.setdefault(stem(word), word)
            self._stems_by_prefix.setdefault(f"prefix:{word[:4]}", stem(word))

    def description(self, name: str) -> str:
        source, value = _split(name)
        if not source:
            return " ".join(map(self._spelling, name.split(" ")))
        if start := next(filter(name.startswith, _PATTERNS), None):
            return _PATTERNS[start].format(name.removeprefix(start))
        if source == "subject":
            return f"{self._spelling(value)} (in the subject)"
        if source == "header":
            return f"any {value.title()} field"
        return f"{source.title()}: {value.replace('shape:', 'of the form ', 1)}"

    def topic(self, name: str) -> str:
        """The same for features that say the same thing, such as `click`, `prefix:clic` and `raw:Click!`."""
        source, value = _split(name)
        if source == "prefix":
            return self._stems_by_prefix.get(name, name)
        if source == "raw" and len(words := _words(value)) == 1:
            return self._stem(words[0])
        if source == "subject":
            return self.topic(value)
        if group_of(name) == HEADER:
            field = value if source == "header" else source
            # A mailing list adds half a dozen fields at once.
            return "header:list" if field.startswith(_LIST_FIELDS) else f"header:{field}"
        return "html" if name.startswith("mime:text/html") or name in _EVERY_PAGES_TAGS else name

    def _spelling(self, stem: str) -> str:
        if stem in _PLACEHOLDERS:
            return _PLACEHOLDERS[stem]
        if stem in self._spellings:
            return self._spellings[stem]
        return re.sub("|".join(_PLACEHOLDERS), lambda found: _PLACEHOLDERS[found[0]], stem)


def is_plain(name: str) -> bool:
    """False for a feature in the group of words that is only a sign, a shape or the beginning of a word."""
    if group_of(name) != WORDS:
        return True
    source, value = _split(name.removeprefix("subject:"))
    if source:
        return source == "raw" and len(_words(value)) == 1
    return not all((len(word) == 1 and word.isascii()) or word in _PLACEHOLDERS for word in value.split(" "))


def _split(name: str) -> tuple[str, str]:
    source, colon, value = name.partition(":")
    return (source, value) if colon else ("", name)


def _words(chunk: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", chunk.lower())
